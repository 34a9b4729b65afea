package traffic

import (
	"io"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// writer is the app's view of the response. After a cut it lets nothing out.
type writer struct {
	caddyhttp.ResponseWriterWrapper
	watch *Watch
	// connect is whether the request is a CONNECT, which success makes a tunnel.
	connect   bool
	answered  bool
	streaming bool
}

// answer announces the final status, unless there was one already, and reports
// whether the reply may go on.
func (w *writer) answer(status int) bool {
	if w.watch.cut.Load() {
		return false
	}
	if w.answered {
		return true
	}
	w.answered = true
	w.watch.listener.Answered(status)
	if status == http.StatusSwitchingProtocols || w.connect && status/100 == 2 || isEventStream(w.Header()) {
		w.stream()
	}
	return w.watch.beginReply()
}

// Lock keeps a cut from reaching through the writers beneath this one, so that a
// later handler can change them. It implements sync.Locker.
func (w *writer) Lock() { w.watch.mu.Lock() }

// Unlock implements sync.Locker.
func (w *writer) Unlock() { w.watch.mu.Unlock() }

func (w *writer) stream() {
	if !w.streaming {
		w.streaming = true
		w.watch.listener.Streaming()
		w.watch.listen(true)
	}
}

func isEventStream(header http.Header) bool {
	values := header["Content-Type"]
	if len(values) == 0 {
		return false
	}
	mediaType, _, _ := strings.Cut(values[0], ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
}

func (w *writer) WriteHeader(status int) {
	interim := status/100 == 1 && status != http.StatusSwitchingProtocols
	if interim && !w.watch.cut.Load() || w.answer(status) {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *writer) Write(p []byte) (int, error) {
	if !w.answer(http.StatusOK) {
		return 0, errInterrupted
	}
	return w.ResponseWriter.Write(p)
}

// ReadFrom hands on src itself, so that a file can still go by sendfile.
func (w *writer) ReadFrom(src io.Reader) (int64, error) {
	if !w.answer(http.StatusOK) {
		return 0, errInterrupted
	}
	return w.ResponseWriterWrapper.ReadFrom(src)
}

func (w *writer) FlushError() error {
	if !w.answer(http.StatusOK) {
		return errInterrupted
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}
