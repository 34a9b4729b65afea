// Package presence tests the script that gates add to an app's pages.
package presence

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

const editor = `<!doctype html><html><head><meta charset="utf-8"><link rel="icon" href="data:,"><title>Editor</title></head>
<body><form method="post"><textarea name="text" autofocus></textarea><button>Save</button></form><a href="/home">Cancel</a>`

// site is a gate in front of a small app, whose users are named by a cookie.
type site struct {
	*h.Server
	t   *testing.T
	app *http.ServeMux
	// base is the site's URL for browsers.
	base string
}

func gate(arguments string, options ...string) string {
	return fmt.Sprintf("arcs_gate %s {\nuser {cookie.user}\n%s\n}\n", arguments, strings.Join(options, "\n"))
}

func lock(options ...string) string { return gate("/edit/* doc:{path.1} 1", options...) }

func startSite(t *testing.T, gates string) *site {
	t.Helper()
	s := &site{t: t, app: http.NewServeMux()}
	s.page("/", editor)
	s.app.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		for err == nil {
			_, _, err = socket.Read(r.Context())
		}
	})
	s.Server = h.Start(t, h.Site("handle /login {\nheader Set-Cookie user={query.user}\nredir * {query.to}\n}\nhandle /default {\narcs_api\n}\n"+
		"handle {\n"+gates+"reverse_proxy "+h.StartBackend(t, s.app)+"\n}"))
	s.base = s.URL
	return s
}

// page has the app serve some HTML, with headers given as pairs of a name and a value.
func (s *site) page(pattern, html string, headers ...string) {
	s.app.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		_, _ = io.WriteString(w, html) // The browser may have left.
	})
}

func as(user, path string) h.Request { return h.Request{Path: path}.With("Cookie", "user="+user) }

func navigation(user, path string) h.Request {
	return as(user, path).With("Sec-Fetch-Dest", "document").With("Accept", "text/html")
}

func (s *site) expectHolders(resource string, users ...string) {
	s.t.Helper()
	h.ExpectHolders(s.t, s.API("/default").Info(), resource, users...)
}

func (s *site) release(user, path string) {
	s.t.Helper()
	s.Expect(http.StatusOK, h.Action("release", as(user, path)))
}
