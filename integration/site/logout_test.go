package site

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const privatePage = "the private page"

// recordingApp signs out whoever asks, and shows its private page with every
// reply. The function returns the latest request, as "METHOD URI body".
func recordingApp(t *testing.T) (directive string, latest func() string) {
	t.Helper()
	requests := make(chan string, 100)
	directive = h.ProxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.RequestURI, body))
		w.Header().Set("Set-Cookie", "session=; Max-Age=0")
		w.Header().Set("X-Title", privatePage)
		switch r.URL.Query().Get("reply") {
		case "redirect":
			w.Header().Set("Location", "/goodbye")
			w.WriteHeader(http.StatusSeeOther)
		case "json":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"redirect":"/goodbye","page":%q}`, privatePage)
			return
		}
		fmt.Fprint(w, privatePage)
	})
	return directive, func() (request string) {
		for len(requests) > 0 {
			request = <-requests
		}
		return request
	}
}

func expectNothingPrivate(t *testing.T, reply h.Reply) {
	t.Helper()
	if strings.Contains(fmt.Sprint(reply.Header, reply.Body), privatePage) {
		t.Errorf("someone with no seat got %v with %v", reply, reply.Header)
	}
}

func TestLogoutShowsNothingOfTheAppWithoutASeat(t *testing.T) {
	t.Parallel()
	app, _ := recordingApp(t)
	server, api := h.StartSite(t, h.Gate("seats 1", "logout query do=logout")+app)
	// A free seat is not the user's, or any number could use the app uncounted.
	expectNothingPrivate(t, server.Expect(http.StatusOK, h.Visit("bob", "/?do=logout")))
	server.Expect(h.Admitted, h.Visit("alice", "/"))

	for _, user := range []string{"bob", ""} {
		for _, accept := range []string{"*/*", "text/html"} {
			reply := server.Expect(http.StatusOK, h.Visit(user, "/doku.php?do=logout&do=show").With("Accept", accept))
			expectNothingPrivate(t, reply)
			expectUncacheable(t, "a sign-out", reply)
			h.ExpectMention(t, reply.Header.Get("Set-Cookie"), "session=;")
			h.ExpectMention(t, reply.Body, "sign-out")
		}
	}
	redirect := server.Expect(http.StatusSeeOther, h.Visit("bob", "/?do=logout&reply=redirect"))
	expectNothingPrivate(t, redirect)
	h.ExpectMention(t, redirect.Header.Get("Location")+redirect.Header.Get("Set-Cookie"), "/goodbye", "session=;")
	// Some apps leave the redirect to their script.
	if reply := server.Expect(http.StatusOK, h.Visit("bob", "/?do=logout&reply=json")); strings.TrimSpace(reply.Body) != `{"redirect":"/goodbye"}` {
		t.Errorf("got %v", reply)
	}

	// A holder sees the app's own farewell, once.
	h.ExpectMention(t, server.Expect(http.StatusOK, h.Visit("alice", "/?do=logout")).Body, privatePage)
	h.ExpectRows(t, api.Info())
	expectNothingPrivate(t, server.Expect(http.StatusOK, h.Visit("alice", "/?do=logout")))
}

func TestLogoutCarriesNoWorkWithoutASeat(t *testing.T) {
	t.Parallel()
	app, latest := recordingApp(t)
	server, _ := h.StartSite(t, h.Gate("seats 0", "logout query do=logout", "logout /logout", "logout {\npath /session\nquery _method=delete\n}")+app)
	const form, json, multipart = "application/x-www-form-urlencoded", "application/json", "multipart/form-data; boundary=b"
	part := func(name, value string) string {
		return fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", name, value)
	}
	for _, c := range []struct{ method, path, contentType, body, want string }{
		// What a sign-out needs reaches the app.
		{"GET", "/doku.php?id=start&do=logout&sectok=1", "", "", "GET /doku.php?id=start&do=logout&sectok=1"},
		{"POST", "/?do=logout", form, "sectok=1", "POST /?do=logout sectok=1"},
		{"POST", "/logout", form, "_method=delete&authenticity_token=a%2Bb&next=%2F", "POST /logout _method=delete&authenticity_token=a%2Bb&next=%2F"},
		{"POST", "/logout", multipart, part("_csrf", "1") + "--b--", "POST /logout _csrf=1"},
		{"POST", "/logout", json, `{"refresh_token": "1"}`, `POST /logout {"refresh_token":"1"}`},
		{"GET", "/?do=logout&method=saml", "", "", "GET /?do=logout&method=saml"},
		{"POST", "/session?_method=delete", form, "_csrf=1", "POST /session?_method=delete _csrf=1"},
		{"DELETE", "/logout", "", "", "DELETE /logout"},
		// Nothing else does.
		{"GET", "/?do=logout&do=delete&do[save]=1&+DO=x", "", "", "GET /?do=logout"},
		{"GET", "/logout?a=1;do=delete", "", "", "GET /logout"},
		{"GET", "/?do=delete&do=logout", "", "", ""},
		{"POST", "/?do=logout", form, "do=save&sectok=1&wikitext=an+edit", "GET /?do=logout"},
		{"POST", "/?do=logout", multipart, part("wikitext", "an edit") + "--b--", "GET /?do=logout"},
		{"POST", "/posts/5?do=logout", form, "_method=DELETE&authenticity_token=x", "GET /posts/5?do=logout"},
		{"POST", "/posts/5?do=logout", json, `{"_METHOD":"DELETE"}`, "GET /posts/5?do=logout"},
		{"POST", "/posts/5?do=logout&_method=DELETE", form, "_csrf=1", "POST /posts/5?do=logout _csrf=1"},
		{"GET", "/posts/5?%2Emethod=DELETE&do=logout", "", "", "GET /posts/5?do=logout"},
		{"PUT", "/file?do=logout", "text/plain", "an edit", "GET /file?do=logout"},
		{"DELETE", "/file?do=logout", "", "", "GET /file?do=logout"},
		{"POST", "/logout", form, "_csrf=1&text=an+edit&text[token]=an+edit", "POST /logout _csrf=1"},
		{"POST", "/logout", json, `{"token":{"text":"an edit"},"text":"an edit"}`, "POST /logout {}"},
		{"POST", "/logout", form, "token=" + strings.Repeat("x", 100_000), "POST /logout"},
	} {
		request := h.Visit("bob", c.path).With("Content-Type", c.contentType)
		request.Method, request.Body = c.method, c.body
		server.Send(request)
		if got := latest(); got != c.want {
			t.Errorf("%s %s %.60s: the app got %.80q, want %q", c.method, c.path, c.body, got, c.want)
		}
	}
}

func TestLogoutOverridesNothingByHeaderWithoutASeat(t *testing.T) {
	t.Parallel()
	app := h.ProxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		for _, values := range r.Header {
			if values[0] == "override" {
				w.WriteHeader(http.StatusConflict)
			}
		}
	})
	server, _ := h.StartSite(t, h.Gate("seats 0", "logout query do=logout", "logout /logout")+app)
	send := func(want int, path, header string) {
		t.Helper()
		server.Expect(want, postForm(h.Visit("bob", path), "_csrf=1").With(header, "override"))
	}
	for _, header := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"} {
		send(http.StatusOK, "/posts/5?do=logout", header)
		// At a path that is only for signing out, any method is a sign-out.
		send(http.StatusConflict, "/logout", header)
	}
	send(http.StatusOK, "/logout", "X-Original-URL")
	send(http.StatusOK, "/logout", "X-Rewrite-URL")
}

func TestLogoutNeedsEachGatesSeatForMore(t *testing.T) {
	t.Parallel()
	app, latest := recordingApp(t)
	server, _ := h.StartSite(t, h.Gate("seats 9", "logout query do=logout")+h.Gate("/doc doc 1")+
		h.Gate("/trial trial 0", "when_full allow")+app)
	server.Expect(h.Admitted, h.Visit("alice", "/doc"))
	save := func(user, path string) h.Reply {
		server.Expect(h.Admitted, h.Visit(user, "/"))
		return server.Expect(http.StatusOK, postForm(h.Visit(user, path+"?do=logout"), "text=edit"))
	}

	expectNothingPrivate(t, save("bob", "/doc"))
	if got := latest(); strings.Contains(got, "edit") {
		t.Errorf("bob saved past alice's lock: %s", got)
	}
	// The first gate has given up alice's lock before the second one looks for it.
	h.ExpectMention(t, save("alice", "/doc").Body+latest(), privatePage, "text=edit")
	h.ExpectMention(t, save("bob", "/trial").Body+latest(), privatePage, "text=edit")
}

func TestLogoutOpensNoStream(t *testing.T) {
	t.Parallel()
	app := h.ProxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: ", privatePage, "\n\n")
		case "/socket":
			w.Header().Set("Connection", "Upgrade")
			w.Header().Set("Upgrade", "websocket")
			w.WriteHeader(http.StatusSwitchingProtocols)
		}
	})
	server, _ := h.StartSite(t, h.Gate("seats 1", "logout query do=logout")+app)
	for _, stream := range []h.Request{
		h.Visit("alice", "/events?do=logout"),
		h.Visit("alice", "/socket?do=logout").With("Connection", "Upgrade").With("Upgrade", "websocket"),
	} {
		// She asks first with the seat, and then without.
		server.Expect(h.Admitted, h.Visit("alice", "/"))
		for range 2 {
			expectNothingPrivate(t, server.Expect(http.StatusBadRequest, stream))
		}
	}
}

func TestLogoutIsTrimmedBehindRewrites(t *testing.T) {
	t.Parallel()
	app, latest := recordingApp(t)
	server, _ := h.StartSite(t, "rewrite /bye /doku.php?do=logout\nrewrite /wiki/* /doku.php?{query}\n"+
		h.Gate("seats 0", "logout query do=logout")+app)
	for path, want := range map[string]string{
		"/bye":                         "POST /doku.php?do=logout sectok=1",
		"/wiki/plan?do=logout&do=save": "GET /doku.php?do=logout",
		"/wiki/plan?do=save&do=logout": "",
	} {
		expectNothingPrivate(t, server.Send(postForm(h.Visit("bob", path), "sectok=1&text=edit")))
		if got := latest(); got != want {
			t.Errorf("%s: the app got %q, want %q", path, got, want)
		}
	}
}
