package apps

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// startLoginApp starts an app that keeps one cookie across signing in and out,
// and returns a gate and a proxy for it. Its API refuses every token.
func startLoginApp(t *testing.T, field, options string) (directives string, app *httptest.Server) {
	t.Helper()
	var sessions sync.Map
	app = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cookie := r.Header.Get("Cookie")
		switch user, signedIn := sessions.Load(cookie); {
		case r.URL.Path == "/login":
			sessions.Store(cookie, r.URL.RawQuery)
		case r.URL.Path == "/logout":
			sessions.Delete(cookie)
		case r.URL.Path != "/me":
		case !signedIn || r.Header.Get("Authorization") != "":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprintf(w, `{"user": {"login": %q}}`, user)
		}
	}))
	t.Cleanup(app.Close)
	return fmt.Sprintf("arcs_gate seats 1 {\nwhoami %[1]s/me json %s\nlogout /logout\n%s\n}\nreverse_proxy %[1]s", app.URL, field, options), app
}

func browse(user, path string) h.Request {
	return h.Request{Path: path, Header: h.Header{"Cookie": "session=secret-of-" + user}}
}

func signIn(server *h.Server, user string) {
	login := browse(user, "/login?"+user)
	login.Method = http.MethodPost
	server.Expect(http.StatusOK, login)
}

func TestSeatFollowsTheAppsLogin(t *testing.T) {
	t.Parallel()
	directives, _ := startLoginApp(t, "user.login", "")
	server := startSite(t, directives)
	server.Expect(http.StatusOK, browse("alice", "/"))
	expectHolders(t, server, "seats")
	server.AwaitLog("named no user")

	signIn(server, "alice")
	server.Expect(http.StatusOK, browse("alice", "/"))
	signIn(server, "bob")
	server.Expect(http.StatusTooManyRequests, browse("bob", "/"))
	withBadToken := browse("bob", "/")
	withBadToken.Header["Cookie"] += "2"
	server.Expect(http.StatusOK, h.Request{Method: http.MethodPost, Path: "/login?bob", Header: withBadToken.Header})
	withBadToken.Header["Authorization"] = "Bearer bad"
	server.Expect(http.StatusTooManyRequests, withBadToken)

	h.Check(t, server.Reload(site(directives)))
	server.Expect(http.StatusOK, browse("alice", "/"))
	expectHolders(t, server, "seats", "alice")

	server.Expect(http.StatusOK, browse("alice", "/logout"))
	server.Expect(http.StatusOK, browse("alice", "/"))
	expectHolders(t, server, "seats")
	server.Expect(http.StatusOK, browse("bob", "/"))
	expectHolders(t, server, "seats", "bob")
}

func TestMisspeltFieldDoesNotOpenTheGate(t *testing.T) {
	t.Parallel()
	directives, _ := startLoginApp(t, "user.logn", "")
	server := startSite(t, directives)
	signIn(server, "alice")
	server.Expect(http.StatusServiceUnavailable, browse("alice", "/"))
	server.AwaitLog("anonymous pass", "user.logn")

	h.Check(t, server.Reload(site(strings.Replace(directives, "logout", "anonymous pass\nlogout", 1))))
	server.Expect(http.StatusOK, browse("alice", "/"))
	expectHolders(t, server, "seats")
}

func TestWhoamiRefusals(t *testing.T) {
	t.Parallel()
	directives, app := startLoginApp(t, "user.login", "anonymous refuse")
	server := startSite(t, directives)
	server.Expect(http.StatusForbidden, browse("alice", "/"))
	app.Close()
	server.Expect(http.StatusServiceUnavailable, browse("bob", "/"))
	server.AwaitLog("whoami failed")
	if strings.Contains(server.Output(), "secret-of-") {
		t.Error("a cookie reached the log")
	}
}
