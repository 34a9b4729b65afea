package reply

import (
	"io"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Observer passes on a reply of the app's, and lets a gate act before the client sees it.
type Observer struct {
	caddyhttp.ResponseWriterWrapper
	// Body, if it is set, is given the body as it passes.
	Body  func([]byte)
	begin func(status int)
}

// Observe returns a writer that calls begin once, just before the final status goes out.
func Observe(w http.ResponseWriter, begin func(status int)) *Observer {
	return &Observer{ResponseWriterWrapper: caddyhttp.ResponseWriterWrapper{ResponseWriter: w}, begin: begin}
}

// Begin calls begin, unless the reply has begun. It is for a handler that has returned without writing.
func (o *Observer) Begin(status int) {
	if begin := o.begin; begin != nil {
		o.begin = nil
		begin(status)
	}
}

// WriteHeader implements http.ResponseWriter.
func (o *Observer) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		o.Begin(status)
	}
	o.ResponseWriter.WriteHeader(status)
}

func (o *Observer) Write(p []byte) (int, error) {
	if o.Begin(http.StatusOK); o.Body != nil {
		o.Body(p)
	}
	return o.ResponseWriter.Write(p)
}

// ReadFrom keeps a copy from going past Write, unless nothing is left to observe.
func (o *Observer) ReadFrom(source io.Reader) (int64, error) {
	if o.begin == nil && o.Body == nil {
		return o.ResponseWriterWrapper.ReadFrom(source)
	}
	return io.Copy(struct{ io.Writer }{o}, source)
}

// FlushError serves http.ResponseController.
func (o *Observer) FlushError() error {
	o.Begin(http.StatusOK)
	return http.NewResponseController(o.ResponseWriter).Flush()
}
