package apps

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/metrics"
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
	server.AwaitLog("nobody <regexp>", "user.logn")

	h.Check(t, server.Reload(site(strings.Replace(directives, "logout", "anonymous pass\nlogout", 1))))
	server.Expect(http.StatusOK, browse("alice", "/"))
	expectHolders(t, server, "seats")
	server.AwaitLog(`"error"`, "whoami found no name")
	if got := metrics.Scrape(t, metrics.AdminURL(server)); got["whoami_errors_total default unnamed"] < 1 {
		t.Errorf("got the metrics %v", got)
	}

	h.Check(t, server.Reload(site(strings.Replace(directives, "logout", "anonymous pass\nnobody guest\nlogout", 1))))
	h.ExpectMention(t, server.Expect(http.StatusServiceUnavailable, h.AsJSON(browse("alice", "/"))).Body, "has no name in it")
}

func TestSignInAsAnotherWithTheSameCookie(t *testing.T) {
	t.Parallel()
	directives, _ := startLoginApp(t, "user.login", "")
	server := startSite(t, "log\n"+directives)
	signIn(server, "alice")
	server.Expect(http.StatusOK, browse("alice", "/hers"))
	server.AwaitLog("/hers", `"user_id":"alice"`)
	server.Expect(http.StatusOK, h.Request{Method: http.MethodPost, Path: "/login?bob", Header: browse("alice", "").Header})
	server.Expect(http.StatusTooManyRequests, browse("alice", "/his"))
	server.AwaitLog("/his", `"user_id":"bob"`)
}

func TestSeatsAndOrderOutlastAnOutageOfWhoami(t *testing.T) {
	t.Parallel()
	directives, app := startLoginApp(t, "user.login", "")
	directives, _, _ = strings.Cut(directives, "reverse_proxy")
	server := startSite(t, directives+"respond 200")
	sessions := app.Client()
	for _, user := range []string{"alice", "bob", "carol"} {
		login, err := browse(user, "/login?"+user).HTTP(app.URL)
		h.Check(t, err)
		reply, err := sessions.Do(login)
		h.Check(t, err)
		reply.Body.Close()
		server.Send(browse(user, "/"))
	}
	app.Close()
	h.Check(t, server.Reload(site(directives+"respond reloaded 200")))
	h.ExpectStanding(t, server.Send(h.Action("status", browse("carol", "/"))), "waiting", 2)
	h.ExpectStanding(t, server.Send(h.Action("status", browse("bob", "/"))), "waiting", 1)
	server.Expect(http.StatusOK, browse("alice", "/"))
}

func TestRotatedCookieReachesTheAppAndTheBrowser(t *testing.T) {
	t.Parallel()
	var token atomic.Int32
	app := h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("keep"); err != nil || cookie.Value != fmt.Sprint(token.Load()) {
			http.Error(w, "this cookie was stolen", http.StatusForbidden)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "keep", Value: fmt.Sprint(token.Add(1)), Path: "/"})
		w.Header().Set("Cache-Control", "public")
		w.Header().Set("User", "alice")
	}))
	server := startSite(t, fmt.Sprintf("arcs_gate seats 1 {\nwhoami http://%[1]s/me header User\n}\nreverse_proxy %[1]s", app))
	cookie := "keep=0"
	for range 3 {
		reply := server.Expect(http.StatusOK, h.Request{Path: "/", Header: h.Header{"Cookie": cookie}})
		set := reply.Header.Values("Set-Cookie")
		cookie, _, _ = strings.Cut(set[len(set)-1], ";")
		h.ExpectMention(t, reply.Header.Get("Cache-Control"), "no-store")
	}
	expectHolders(t, server, "seats", "alice")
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
