package traffic

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net"
	"net/http"
	"strings"
)

// ear is shown all that the client sends through a tunnel, and reports what counts.
type ear struct {
	watch     *Watch
	websocket bool
	frames    frameScanner
}

func (e *ear) hear(p []byte) {
	if len(p) > 0 && (!e.websocket || e.frames.scan(p)) {
		e.watch.heard()
	}
}

// Hijack implements http.Hijacker.
func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	x := w.watch
	if x.cut.Load() {
		return nil, nil, errInterrupted
	}
	protocol := cmp.Or(w.Header().Get("Upgrade"), x.request.Header.Get("Upgrade"))
	raw, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	// A handler may hijack first, and write the 101 itself.
	if !x.beginTunnel(raw) || !w.answer(http.StatusSwitchingProtocols) {
		return nil, nil, errInterrupted
	}
	w.stream()

	conn := &tunnel{raw, ear{watch: x, websocket: strings.EqualFold(protocol, "websocket")}}
	// What came with the request stays in the buffer, where callers look for it.
	// Peeking at bytes that are in memory cannot fail.
	early, _ := buffers.Peek(buffers.Reader.Buffered())
	conn.ear.hear(early)
	buffers.Reader.Reset(io.MultiReader(bytes.NewReader(bytes.Clone(early)), conn))
	_, _ = buffers.Peek(len(early))

	if closer, ok := raw.(halfCloser); ok {
		return halfClosingTunnel{conn, closer}, buffers, nil
	}
	return conn, buffers, nil
}

// tunnel is a hijacked connection.
type tunnel struct {
	net.Conn
	ear ear
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.ear.hear(p[:n])
	return n, err
}

type halfCloser interface{ CloseWrite() error }

// halfClosingTunnel is a separate type because a proxy that finds no CloseWrite
// ends the whole tunnel instead.
type halfClosingTunnel struct {
	*tunnel
	halfCloser
}
