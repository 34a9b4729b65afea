package presence

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// Some apps' scripts build a Basic header themselves, so the browser sends none with pages.
func TestABrowserIsRememberedWhateverItsScriptsSend(t *testing.T) {
	t.Parallel()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch token := r.Header.Get("Authorization"); {
		case strings.HasSuffix(token, " YWxpY2U6cHc="):
			w.Header().Set("X-Name", "alice")
		case r.URL.Path != "/me":
		case token == "":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(app.Close)
	server := h.Start(t, h.Site("arcs_gate seats 1 {\nwhoami "+app.URL+"/me header X-Name\n}\nreverse_proxy "+app.URL))
	fetch := h.Request{Path: "/api/queues", Header: h.Header{"User-Agent": "Mozilla/5.0"}}

	for _, scheme := range []string{"Bearer", "Basic"} {
		reply := server.Expect(http.StatusOK, fetch.With("Authorization", scheme+" YWxpY2U6cHc="))
		h.ExpectMention(t, strings.Join(reply.Header["Set-Cookie"], "\n"), "arcs_user_")
	}
	// A script that has no token yet may send the header all the same, and must still reach the sign-in.
	for _, empty := range []string{"null", "Bearer null", "Bearer undefined"} {
		server.Expect(http.StatusOK, fetch.With("Authorization", empty))
	}
	server.Expect(http.StatusServiceUnavailable, fetch.With("Authorization", "Bearer other"))
}
