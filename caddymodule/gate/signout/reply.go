package signout

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// passedHeaders are those with which apps end a session, and send the browser on.
var passedHeaders = []string{"Set-Cookie", "Clear-Site-Data", "Www-Authenticate", "Location", "Refresh", "Hx-Redirect", "X-Inertia-Location"}

// Reply takes the app's reply to a sign-out in the client's place. The zero value is ready.
type Reply struct {
	header http.Header
	status int
	// start is the body, up to maxBodyBytes.
	start bytes.Buffer
}

// Header implements http.ResponseWriter.
func (a *Reply) Header() http.Header {
	if a.header == nil {
		a.header = http.Header{}
	}
	return a.header
}

// WriteHeader implements http.ResponseWriter.
func (a *Reply) WriteHeader(status int) {
	if a.status == 0 && status >= http.StatusOK {
		a.status = status
	}
}

func (a *Reply) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	a.start.Write(p[:min(len(p), maxBodyBytes-a.start.Len())])
	return len(p), nil
}

// Flush implements http.Flusher. Nothing is sent until the app has finished.
func (*Reply) Flush() {}

// Send answers with the app's status, cookies and redirect. Where the client would
// show the app's body, it calls explain to write the status and a body instead.
func (a *Reply) Send(w http.ResponseWriter, explain func(status int)) {
	for name, values := range a.header {
		if slices.Contains(passedHeaders, name) || strings.HasPrefix(name, "Access-Control-") {
			w.Header()[name] = append(w.Header()[name], values...)
		}
	}
	switch status := cmp.Or(a.status, http.StatusOK); {
	case status == http.StatusNoContent || status == http.StatusResetContent || status/100 == 3:
		reply.Own(w).WriteHeader(status)
	case mediaTypeOf(a.header) == jsonType:
		// An app whose script signs out puts the redirect here.
		kept := trimJSON(&a.start, func(name, _ string) bool { return destinationName.MatchString(name) })
		w = reply.Own(w)
		w.Header().Set("Content-Type", jsonType)
		w.WriteHeader(status)
		if len(kept.content) == 0 {
			kept.content = []byte("{}")
		}
		_, _ = w.Write(kept.content) // Only a client that has left makes a write fail.
	default:
		explain(status)
	}
}
