package traffic

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// body is the app's view of an upload, or of the client's half of a CONNECT tunnel.
type body struct {
	io.ReadCloser
	watch *Watch
	// ear is nil for an upload.
	ear      *ear
	finished atomic.Bool
}

func (b *body) wrap(x *Watch, r *http.Request) {
	if x.writer.connect {
		protocol := r.Header.Get(":protocol")
		if r.ProtoMajor == 3 {
			protocol = r.Proto
		}
		b.ear = &ear{watch: x, websocket: strings.EqualFold(protocol, "websocket")}
	}
	b.watch, b.ReadCloser, r.Body = x, r.Body, b
}

func (b *body) present() bool { return b.ReadCloser != nil }

// unfinished reports whether anyone could still wait for the client to send more.
func (b *body) unfinished() bool { return b.present() && !b.finished.Load() }

func (b *body) Read(p []byte) (int, error) {
	cut := &b.watch.cut
	if cut.Load() {
		return 0, errInterrupted
	}
	n, err := b.ReadCloser.Read(p)
	if cut.Load() {
		return 0, errInterrupted
	}
	if err == io.EOF {
		b.finished.Store(true)
	}
	if b.ear != nil {
		b.ear.hear(p[:n])
	}
	return n, err
}
