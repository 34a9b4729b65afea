package browser_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

const (
	welcome = "Welcome to the app"
	// resource needs encoding in a header.
	resource = "sièges%41"
	// appHead keeps the browser from asking for an icon, which would count against the gate's page.
	appHead = `<!doctype html><link rel="icon" href="data:,">`
	appPage = appHead + `<h1>` + welcome + `</h1>
		<form method="post"><input type="password" name="password" value="hunter2">
		<input name="title" value="Notes"><textarea name="text"></textarea><button>Save</button></form>`
)

// site is a gate with one seat, in front of an app with a form.
type site struct {
	*h.Server
	t       *testing.T
	browser *browser.Browser
	posts   atomic.Int32
	// origin is where browsers go. It is the server's URL, unless they use HTTPS.
	origin string
}

// overHTTPAndHTTPS runs a test with browsers on each, since HTTPS also brings HTTP/2 and other rules for cookies.
func overHTTPAndHTTPS(t *testing.T, test func(t *testing.T, scheme string)) {
	t.Helper()
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			test(t, scheme)
		})
	}
}

// serve starts a server with the directives, for browsers that use the scheme.
func (s *site) serve(scheme, directives string) {
	s.t.Helper()
	if scheme == "http" {
		s.Server = h.Start(s.t, s.config(directives))
		s.origin = s.URL
		return
	}
	s.origin = "https://localhost:" + h.FreePort(s.t)
	s.Server = h.Start(s.t, s.config(directives))
	h.Eventually(s.t, "the site has a certificate", func() bool { return len(s.Log("certificate obtained successfully")) > 0 })
}

// config always has plain HTTP too, for the test's own requests.
func (s *site) config(directives string) string {
	if !strings.HasPrefix(s.origin, "https:") {
		return h.Site(directives)
	}
	return "{\nskip_install_trust\nauto_https disable_redirects\n}\n" + h.Site(directives) + s.origin + " {\nbind 127.0.0.1\ntls internal\n" + directives + "\n}\n"
}

func startSite(t *testing.T, scheme string, options ...string) *site {
	t.Helper()
	s := &site{t: t, browser: browser.Start(t)}
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			s.posts.Add(1)
			fmt.Fprint(w, appHead, html.EscapeString(fmt.Sprintf("Saved %q with %s", r.FormValue("text"), r.FormValue("password"))))
			return
		}
		_, _ = io.WriteString(w, appPage) // The browser may have left.
	}))
	t.Cleanup(app.Close)
	s.serve(scheme, h.Gate(resource+" 1", options...)+"reverse_proxy "+app.Listener.Addr().String())
	return s
}

// person returns a tab that must end with no fault and no request to elsewhere.
func (s *site) person(user string) *browser.Tab {
	tab := s.browser.Person()
	tab.SetHeader(h.UserHeader, user)
	s.t.Cleanup(func() {
		if faults := tab.Faults(); len(faults) > 0 {
			s.t.Errorf("%s's page had faults: %q", user, faults)
		}
		for _, request := range tab.Requests() {
			if strings.TrimSuffix(request.URL, "&arcs_method=POST") != s.origin+"/doc?x=1" && !strings.HasPrefix(request.URL, "data:") && !strings.Contains(request.URL, "/arcs-presence?") {
				s.t.Errorf("%s's page asked for %s", user, request.URL)
			}
		}
	})
	return tab
}

func (s *site) open(tab *browser.Tab) *browser.Tab {
	browser.Call(tab, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	tab.Open(s.origin + "/doc?x=1#part")
	return tab
}

func (s *site) visit(user string, status int) {
	s.t.Helper()
	s.Expect(status, h.Visit(user, "/"))
	if status == h.Full {
		h.StayThere(s.t, s.Server, h.Visit(user, "/"))
	}
}

func (s *site) control(user, action string) h.Reply {
	s.t.Helper()
	return s.Expect(http.StatusOK, h.Request{Path: "/", Header: h.Header{h.UserHeader: user, "Arcs-Action": action}})
}

func (s *site) expectState(user, state string) {
	s.t.Helper()
	if reply := s.control(user, "status"); !strings.Contains(reply.Body, `"state":"`+state+`"`) {
		s.t.Fatalf("%s: got %v, want the state %s", user, reply, state)
	}
}

func withoutJavaScript(tab *browser.Tab) *browser.Tab {
	browser.Call(tab, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	return tab
}

func navigations(tab *browser.Tab) (count int) {
	for _, request := range tab.Requests() {
		if request.Navigation {
			count++
		}
	}
	return count
}

func awaitPosition(tab *browser.Tab, position int) {
	tab.Await(fmt.Sprintf(`document.title.startsWith("(%d) ") && document.querySelector("[data-arcs=position]").innerText == %[1]d`, position))
}

func TestWaitsAndEnters(t *testing.T) {
	t.Parallel()
	overHTTPAndHTTPS(t, testWaitsAndEnters)
}

func testWaitsAndEnters(t *testing.T, scheme string) {
	s := startSite(t, scheme)
	s.visit("alice", http.StatusOK)
	s.visit("bob", http.StatusTooManyRequests)
	carol := s.open(s.person("carol"))
	awaitPosition(carol, 2)
	s.control("bob", "release")
	awaitPosition(carol, 1)

	carol.Click("[data-arcs-do=leave]")
	carol.AwaitText("You left the queue")
	s.expectState("carol", "full")
	carol.Click("[data-arcs-do=join]")
	awaitPosition(carol, 1)

	s.Kill()
	carol.AwaitText("Reconnecting")
	s.Start()
	carol.AwaitText("updates by itself")

	s.control("alice", "release")
	carol.AwaitText(welcome)
	if hash, pages := browser.Eval[string](carol, "location.hash"), navigations(carol); hash != "#part" || pages != 2 {
		t.Errorf("entered with the fragment %q, after %d pages", hash, pages)
	}
}

func TestRefreshesWithoutJavaScript(t *testing.T) {
	t.Parallel()
	s := startSite(t, "http")
	s.visit("alice", http.StatusOK)
	bob := s.open(withoutJavaScript(s.person("bob")))
	awaitPosition(bob, 1)
	s.control("alice", "release")
	bob.AwaitText(welcome)
	if pages, all := navigations(bob), bob.Requests(); pages < 2 || strings.Contains(fmt.Sprint(all), s.origin+"/doc?x=1 false") {
		t.Errorf("a script ran: %v", all)
	}
}

func TestRefusedFormStaysAndIsSentByReload(t *testing.T) {
	t.Parallel()
	for _, encoding := range []string{"application/x-www-form-urlencoded", "multipart/form-data"} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, "http")
			bob := s.open(s.person("bob"))
			const typed = "\nDear </textarea> 日本"
			browser.Eval[string](bob, fmt.Sprintf("document.forms[0].text.value = %q; document.forms[0].enctype = %q", typed, encoding))
			s.control("bob", "release")
			s.visit("alice", http.StatusOK)

			bob.Click("button")
			bob.AwaitText("Nothing was sent")
			if shown := browser.Eval[string](bob, `document.querySelector("textarea").value`); shown != typed {
				t.Errorf("the page shows %q, want %q", shown, typed)
			}
			if strings.Contains(browser.Eval[string](bob, "document.documentElement.outerHTML"), "hunter2") {
				t.Error("the page has the password")
			}
			bob.Click("[data-arcs-do=copy]")
			bob.AwaitText("Copied")

			s.control("alice", "release")
			bob.AwaitText("Send again")
			expectToStay(t, bob)
			if s.posts.Load() != 0 {
				t.Fatal("the app got the form before the reload")
			}
			bob.Click("[data-arcs-do=enter]")
			bob.AwaitText(`Saved "\r\nDear </textarea> 日本" with hunter2`)
		})
	}
}

// expectToStay lets a page that could enter ask twice more, in which time it must not navigate.
func expectToStay(t *testing.T, tab *browser.Tab) {
	t.Helper()
	pages, requests := navigations(tab), len(tab.Requests())
	h.Eventually(t, "the page has asked twice", func() bool { return len(tab.Requests()) >= requests+2 })
	if navigations(tab) != pages {
		t.Fatal("the page entered by itself")
	}
}

// expectStill lets a minute pass on the page's clock, in which it must make no request.
func expectStill(t *testing.T, tab *browser.Tab) {
	t.Helper()
	before := len(tab.Requests())
	browser.Eval[int](tab, "setTimeout(() => window.minutePassed = true, 60000)")
	browser.Call(tab, emulation.SetVirtualTimePolicy, emulation.SetVirtualTimePolicyParams{Policy: "advance"})
	tab.Await("window.minutePassed")
	if after := tab.Requests(); len(after) != before {
		t.Fatalf("the page went on to request %v", after[before:])
	}
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	s := startSite(t, "http", "when_full refuse", "show_holders", "takeover")
	alice := s.open(s.person("<i>alice"))
	bob := s.open(s.person("bob"))
	bob.AwaitText("<i>alice")
	bob.Click("[data-arcs-do=takeover]")
	bob.AwaitText(welcome)

	alice.Do(chromedp.Reload())
	alice.AwaitText("taken over")
	s.expectState("bob", "holding")
	s.control("bob", "release")
	alice.AwaitText("Continue")
	expectToStay(t, alice)
	alice.Click("[data-arcs-do=enter]")
	alice.AwaitText(welcome)
}

func TestTakeoverThatFailsKeepsWaiting(t *testing.T) {
	t.Parallel()
	s := startSite(t, "http", "takeover")
	s.visit("alice", http.StatusOK)
	s.visit("bob", http.StatusTooManyRequests)
	carol := s.open(s.person("carol"))
	carol.Click("[data-arcs-do=takeover]")
	carol.AwaitText("You cannot take over")
	s.control("bob", "release")
	awaitPosition(carol, 1)
}

func TestDocumentedTemplateIsLive(t *testing.T) {
	t.Parallel()
	overHTTPAndHTTPS(t, testDocumentedTemplateIsLive)
}

func testDocumentedTemplateIsLive(t *testing.T, scheme string) {
	manual, err := os.ReadFile(filepath.Join(h.Root(t), "docs", "reference", "waiting-page.md"))
	h.Check(t, err)
	_, rest, _ := strings.Cut(string(manual), "```html")
	source, _, _ := strings.Cut(rest, "```")
	file := filepath.Join(t.TempDir(), "waiting.html")
	h.Check(t, os.WriteFile(file, []byte(source), 0o600))

	s := startSite(t, scheme, "page `"+file+"`", "takeover")
	s.visit("alice", http.StatusOK)
	s.visit("bob", http.StatusTooManyRequests)
	carol := s.open(s.person("carol"))
	carol.AwaitText("Example Library")
	carol.AwaitText("Leave the queue")
	carol.AwaitText("Take over")
	s.control("bob", "release")
	awaitPosition(carol, 1)
	s.control("alice", "release")
	carol.AwaitText(welcome)
}
