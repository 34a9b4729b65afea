package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestTabsShareOnePollAndLeaveTogether(t *testing.T) {
	t.Parallel()
	overHTTPAndHTTPS(t, testTabsShareOnePollAndLeaveTogether)
}

func testTabsShareOnePollAndLeaveTogether(t *testing.T, scheme string) {
	s := startSite(t, scheme)
	s.visit("alice", http.StatusOK)
	tabs := []*browser.Tab{s.open(s.person("bob"))}
	for range 7 {
		tab := tabs[0].Sibling()
		tab.SetHeader(h.UserHeader, "bob")
		tabs = append(tabs, s.open(tab))
		tab.AwaitText("updates by itself")
	}
	// If each tab held a poll, a request would wait for one of them to run out.
	const longestWait = 25 * time.Second
	for _, tab := range tabs[6:] {
		if waited := browser.Eval[float64](tab, `(e => e.requestStart - e.fetchStart)(performance.getEntriesByType("navigation")[0])`); waited > float64(longestWait.Milliseconds())/3 {
			t.Errorf("a page waited %v ms for a connection", waited)
		}
	}
	tabs[7].Click("[data-arcs-do=leave]")
	for _, tab := range tabs {
		tab.AwaitText("You left the queue")
	}
	expectStill(t, tabs[0])
	s.expectState("bob", "full")
	tabs[7].Click("[data-arcs-do=join]")
	tabs[1].AwaitText("You are in the queue")
	tabs[7].Close()
	s.control("alice", "release")
	tabs[1].AwaitText(welcome)
}

func TestTheButtonsWorkWithoutJavaScript(t *testing.T) {
	t.Parallel()
	overHTTPAndHTTPS(t, testTheButtonsWorkWithoutJavaScript)
}

func testTheButtonsWorkWithoutJavaScript(t *testing.T, scheme string) {
	s := startSite(t, scheme, "takeover")
	s.visit("alice", http.StatusOK)
	s.visit("carol", http.StatusTooManyRequests)
	bob := withoutJavaScript(s.browser.Person())
	bob.SetHeader(h.UserHeader, "bob")
	// The page refreshes itself, which can come between finding a button and pressing it.
	press := func(selector, text string) {
		t.Helper()
		h.Eventually(t, "the page says "+text, func() bool {
			_, _ = browser.Try(bob, chromedp.Evaluate[bool](fmt.Sprintf("!document.querySelector(%q)?.click()", selector)))
			time.Sleep(200 * time.Millisecond)
			return strings.Contains(bob.Text(), text)
		})
	}
	s.open(bob)
	press("form[action$=takeover] button", "You cannot take over")
	press("main a", "You are in the queue")
	press("form[action$=release] button", "You left the queue")
	s.expectState("bob", "full")
	s.control("carol", "release")
	press("main a", "You are in the queue")
	press("form[action$=takeover] button", welcome)
	if at := browser.Eval[string](bob, "location.href"); at != s.origin+"/doc?x=1" {
		t.Errorf("he is at %s", at)
	}
	forged := h.Visit("bob", "/doc?arcs_action=release").With("Origin", "http://other.test")
	forged.Method = http.MethodPost
	s.Expect(http.StatusForbidden, forged)
	s.expectState("bob", "holding")
}

func TestThePageFollowsTheFacts(t *testing.T) {
	t.Parallel()
	overHTTPAndHTTPS(t, testThePageFollowsTheFacts)
}

func testThePageFollowsTheFacts(t *testing.T, scheme string) {
	s := startSite(t, scheme, "takeover")
	alice := s.open(s.person("alice"))
	s.control("bob", "takeover")
	s.Kill()
	s.Start()
	s.open(alice).Do(chromedp.Reload())
	alice.AwaitText("taken over")

	browser.Call(alice, network.SetBlockedURLs, network.SetBlockedURLsParams{URLPatterns: []*network.BlockPattern{{URLPattern: "*://*:*/*", Block: true}}})
	alice.Click("[data-arcs-do=leave]")
	alice.AwaitText("may still be in the queue")
	browser.Call(alice, network.SetBlockedURLs, network.SetBlockedURLsParams{URLPatterns: []*network.BlockPattern{}})

	s.control("bob", "release")
	alice.AwaitText("It is your turn")
	h.Check(t, s.Reload(s.config(h.Gate(resource+" 0")+"respond ok")))
	alice.AwaitText("You are in the queue")
	if strings.Contains(alice.Text(), "Continue") {
		t.Error("the page still offers to continue")
	}
}

func TestAPageWhoseURLIsADownloadSaysSo(t *testing.T) {
	t.Parallel()
	overHTTPAndHTTPS(t, testAPageWhoseURLIsADownloadSaysSo)
}

func testAPageWhoseURLIsADownloadSaysSo(t *testing.T, scheme string) {
	s := &site{t: t, browser: browser.Start(t)}
	s.serve(scheme, h.Gate("seats 1")+h.ProxyTo(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		fmt.Fprint(w, "a file")
	}))
	s.visit("alice", http.StatusOK)
	tab := s.open(s.person("bob"))
	s.control("alice", "release")
	tab.AwaitText("You were let in")
}

func TestAPageFarBackAsksOnlyWhenItWasToldTo(t *testing.T) {
	t.Parallel()
	far := page.Status{State: page.Waiting, Position: 500_000, FarBack: true, RetryAfterSeconds: 600}
	s := startStage(t, far, answer(http.StatusOK, far))
	tab := browser.Start(t).Person()
	tab.Open(s.url)
	browser.Eval[bool](tab, `window.askedAt = []; window.fetch = async () => (askedAt.push(performance.now()), {status: 200, json: async () => ({state: "waiting", far_back: true, retry_after_seconds: 300})}); true`)
	browser.Call(tab, emulation.SetVirtualTimePolicy, emulation.SetVirtualTimePolicyParams{Policy: "advance", Budget: new(1e6)})
	tab.Await("askedAt.length >= 2")
	if at := browser.Eval[[]float64](tab, "askedAt"); at[0] < 600_000 || at[1] < 900_000 {
		t.Errorf("the page asked after %v ms", at)
	}
}

// sale is a branded room with one seat, on two hosts over HTTPS.
func sale(logo, opens string) string {
	return fmt.Sprintf(`{
		skip_install_trust
		auto_https disable_redirects
	}
	https://www.shop.localhost:{$PORT}, https://checkout.shop.localhost:{$PORT} {
		bind 127.0.0.1
		tls internal
		arcs_gate shop 1 {
			user {arcs.visitor}
			cookie_domain shop.localhost
			opens %s
			page_logo %s
			page_color 8a3b12
			page_text "Tickets for <b>Saturday</b> go on sale at noon."
		}
		respond "Welcome, {arcs.visitor}, by {method}"
	}`, opens, logo)
}

func TestASaleOverHTTPS(t *testing.T) {
	t.Parallel()
	buyer, logo := browser.Start(t).Person(), filepath.Join(t.TempDir(), "logo.svg")
	h.Check(t, os.WriteFile(logo, []byte(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 30 10"><rect width="30" height="10" rx="2" fill="#8a3b12"/></svg>`), 0o600))
	server := h.Start(t, sale(logo, time.Now().Add(2*time.Hour).Format(time.RFC3339)))
	www, checkout := "https://www.shop.localhost:"+server.Port+"/", "https://checkout.shop.localhost:"+server.Port+"/"
	browser.Call(buyer, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	h.Eventually(t, "both hosts have certificates", func() bool { return len(server.Log("certificate obtained successfully")) == 2 })

	// A copied URL still has the marker of someone else's first visit.
	buyer.Open(www + "?arcs_cookie=1")
	buyer.AwaitText("Tickets for <b>Saturday</b>")
	buyer.AwaitText("Leave the queue")
	const countdown = `document.querySelector("[data-arcs=countdown]").innerText`
	buyer.Await(fmt.Sprintf(`document.images[0].naturalWidth && %s.startsWith("1:5") && %[1]s != %q`, countdown, browser.Eval[string](buyer, countdown)))
	if dir := os.Getenv("ARCS_SCREENSHOTS"); dir != "" {
		buyer.Screenshot(filepath.Join(dir, "sale.png"))
	}
	h.Check(t, server.Reload(sale(logo, time.Now().Add(2*time.Second).Format(time.RFC3339))))
	buyer.AwaitText("by GET")
	name := strings.TrimSuffix(buyer.Text(), "GET")

	payment := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s"><button>Pay</button></form>`, checkout)
	}))
	defer payment.Close()
	buyer.Open(payment.URL)
	buyer.Click("button")
	buyer.AwaitText(name + "POST")
	if faults := buyer.Faults(); len(faults) > 0 {
		t.Errorf("the pages had faults: %q", faults)
	}
}
