package protocol

import (
	"bufio"
	"encoding/xml"
	"net/http"
	"sync"

	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

const outputBufferBytes = 32 << 10

// output is the buffered body of a reply. Once a write fails, failed stays
// true and the rest is dropped: there is nobody left to tell.
type output struct {
	buffer  *bufio.Writer
	paced   pace.Writer
	scratch []byte
	failed  bool
	ending  bool
}

var outputs = sync.Pool{New: func() any { return &output{buffer: bufio.NewWriterSize(nil, outputBufferBytes)} }}

// startReply sends the status and headers. The caller must finish the output.
func startReply(w http.ResponseWriter, status int, contentType string) *output {
	// One allocation serves the three headers.
	header, values := w.Header(), []string{contentType, "nosniff", "no-store"}
	header["Content-Type"], header["X-Content-Type-Options"], header["Cache-Control"] = values[0:1:1], values[1:2:2], values[2:]
	w.WriteHeader(status)
	out, _ := outputs.Get().(*output)
	out.paced = pace.Writer{ResponseWriter: w}
	out.buffer.Reset(out)
	out.failed, out.ending = false, false
	return out
}

// Write takes what the buffer passes on. A reply that fits in that is not paced.
func (o *output) Write(p []byte) (int, error) {
	if o.ending {
		return o.paced.ResponseWriter.Write(p)
	}
	return o.paced.Write(p)
}

func (o *output) write(texts ...string) {
	for _, text := range texts {
		_, err := o.buffer.WriteString(text)
		o.note(err)
	}
}

// writeXML writes text for an element or an attribute. A character that XML
// cannot carry becomes U+FFFD.
func (o *output) writeXML(text string) {
	o.scratch = append(o.scratch[:0], text...)
	o.note(xml.EscapeText(o.buffer, o.scratch))
}

func (o *output) note(err error) {
	o.failed = o.failed || err != nil
}

func (o *output) finish() {
	o.ending = true
	o.note(o.buffer.Flush())
	o.paced = pace.Writer{}
	if cap(o.scratch) <= maxPooledBytes {
		outputs.Put(o)
	}
}
