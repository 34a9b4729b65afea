package apps

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const visitorGate = "arcs_gate shop 1 {\nuser {arcs.visitor}\n}\n"

// follow sends a request and follows its redirects. The jar may be nil.
func follow(t *testing.T, server *h.Server, jar http.CookieJar, r h.Request) h.Reply {
	t.Helper()
	request, err := r.HTTP(server.URL)
	h.Check(t, err)
	response, err := (&http.Client{Jar: jar, Timeout: h.Patience}).Do(request)
	h.Check(t, err)
	defer response.Body.Close()
	reply, err := h.ReadReply(response)
	h.Check(t, err)
	return reply
}

func newJar(t *testing.T) http.CookieJar {
	t.Helper()
	jar, err := cookiejar.New(nil)
	h.Check(t, err)
	return jar
}

func TestAVisitorsFirstRequestReachesTheAppWhole(t *testing.T) {
	t.Parallel()
	server := startSite(t, "handle_path /shop/* {\nrewrite /index{path}?rewritten\n"+visitorGate+
		`respond "{http.request.orig_uri} {http.request.body}"`+"\n}")
	order := h.Request{Method: http.MethodPost, Path: "/shop/a%2Fb?z=%7e+&&a", Body: "two teas"}

	first := newJar(t)
	for range 2 {
		if reply := follow(t, server, first, order); reply.Body != order.Path+" "+order.Body {
			t.Errorf("got %v", reply)
		}
	}
	if reply := follow(t, server, newJar(t), order); reply.Header.Get("Arcs-Position") != "1" {
		t.Errorf("the second visitor: got %v with %v", reply, reply.Header)
	}
	request, err := order.HTTP(server.URL)
	h.Check(t, err)
	secret := first.Cookies(request.URL)[0].Value
	if shown := holders(server, "shop"); len(shown) != 1 || strings.Contains(shown[0]+server.Output(), secret) {
		t.Errorf("got the holders %q, or the cookie %s is in the log", shown, secret)
	}
}

func TestBrowserKeepsItsVisitorIdentity(t *testing.T) {
	t.Parallel()
	tab := browser.Start(t).Person()
	server := startSite(t, visitorGate+`respond "Welcome, {arcs.visitor}"`)
	tab.Open(server.URL + "//localhost/a?b=c")
	welcome := "Welcome, " + strings.Join(holders(server, "shop"), "")
	if at := browser.Eval[string](tab, "location.href"); at != server.URL+"//localhost/a?b=c" || tab.Text() != welcome {
		t.Fatalf("got %q at %s", tab.Text(), at)
	}

	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Pay</button></form>`, server.URL)
	}))
	defer elsewhere.Close()
	tab.Open(strings.Replace(elsewhere.URL, "127.0.0.1", "localhost", 1))
	tab.Click("button")
	// Over plain HTTP the browser leaves the cookie out, and the post passes by its address.
	tab.Await(`location.hostname == "127.0.0.1" && document.body.innerText.startsWith("Welcome")`)
	tab.Open(server.URL)
	if got := tab.Text(); got != welcome {
		t.Errorf("after a post from another site: got %q, want %q", got, welcome)
	}
}
