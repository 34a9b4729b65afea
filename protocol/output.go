package protocol

import (
	"bufio"
	"encoding/xml"
	"net/http"
	"sync"
)

const outputBufferBytes = 32 << 10

// output is the buffered body of a reply. Once a write fails, failed stays
// true and the rest is dropped: there is nobody left to tell.
type output struct {
	buffer  *bufio.Writer
	scratch []byte
	failed  bool
}

var outputs = sync.Pool{New: func() any { return &output{buffer: bufio.NewWriterSize(nil, outputBufferBytes)} }}

// startReply sends the status and headers. The caller must finish the output.
func startReply(w http.ResponseWriter, status int, contentType string) *output {
	// One allocation serves the three headers.
	header, values := w.Header(), []string{contentType, "nosniff", "no-store"}
	header["Content-Type"], header["X-Content-Type-Options"], header["Cache-Control"] = values[0:1:1], values[1:2:2], values[2:]
	w.WriteHeader(status)
	out, _ := outputs.Get().(*output)
	out.buffer.Reset(w)
	out.failed = false
	return out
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
	o.note(o.buffer.Flush())
	o.buffer.Reset(nil)
	if cap(o.scratch) <= maxPooledBytes {
		outputs.Put(o)
	}
}
