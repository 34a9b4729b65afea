//go:build ci

package presence

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
)

// neverIdle keeps the gate's script from doing what it leaves until the page has loaded.
const neverIdle = `<script>requestIdleCallback = () => 1</script>`

// afterLoad is a script that runs some milliseconds after its page has loaded.
func afterLoad(delay int, code string) string {
	return fmt.Sprintf(`<script>addEventListener("load", () => setTimeout(() => {%s}, %d))</script>`, code, delay)
}

// slowPage takes longer to come than a cookie of input lasts.
func (s *site) slowPage(pattern, html string) {
	s.app.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(3300 * time.Millisecond)
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, html) // The browser may have left.
	})
}

// noInput is true once the browser no longer says that a person is there.
const noInput = `!/arcs_(input|opened)=1/.test(document.cookie)`

// edit is a page's own request for a lock.
const edit = `fetch("/edit/a").then((reply) => document.title = reply.status)`

// startWithLocks returns a site under activity input, and a person who is idle at it.
func startWithLocks(t *testing.T) (*site, *browser.Tab) {
	t.Helper()
	s := startSite(t, gate("seats 1", "activity input")+gate("/edit/* doc:{path.1} 1", "activity input"))
	alice := s.person()
	s.open(alice, "alice", "/edit/first")
	s.await(alice, noInput)
	return s, alice
}

func TestAPageThatReloadsItselfGivesWay(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, gate("seats 1", shortThreshold, "activity input"), func(s *site, alice tab) {
		s.page("/status", editor, "Refresh", "1")
		alice.Open(s.base + "/login?user=alice&to=/status")
		s.expectHolders("seats", "alice")
		s.letsBobIn("/")
	})
}

func TestAPageThatComesBackByItselfGivesWay(t *testing.T) {
	t.Parallel()
	for name, addPages := range map[string]func(*site){
		"through a redirect": func(s *site) {
			s.page("/status", editor, "Refresh", "1; url=/refresh")
			s.app.Handle("/refresh", http.RedirectHandler("/status", http.StatusFound))
		},
		"through another page": func(s *site) {
			s.page("/status", editor, "Refresh", "1; url=/renew")
			s.page("/renew", editor+afterLoad(0, `location = "/status"`))
		},
		"while it is busy": func(s *site) {
			s.page("/status", `<script>requestIdleCallback = (idle) => setTimeout(idle, 3200)</script>`, "Refresh", "4")
		},
		"after a slow reply":         func(s *site) { s.slowPage("/status", editor+afterLoad(3500, "location.reload()")) },
		"at once, with a slow reply": func(s *site) { s.slowPage("/status", editor+afterLoad(0, "location.reload()")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, gate("seats 1", "threshold 9s", "activity input"))
			addPages(s)
			alice := s.person()
			s.open(alice, "alice", "/")
			alice.Open(s.base + "/status")
			s.letsBobIn("/")
		})
	}
}

func TestTheFirstRequestsOfAPageThatAPersonOpenedCount(t *testing.T) {
	t.Parallel()
	for name, app := range map[string]string{
		"before it is idle":     neverIdle + afterLoad(0, edit),
		"after a new query":     afterLoad(0, `location.search ? `+edit+` : location.replace("?lang=en")`),
		"after its frame moved": `<iframe id="side" src="/side"></iframe>` + afterLoad(0, `side.onload = () => `+edit+`; frames[0].location = "/side?tab=2"`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, alice := startWithLocks(t)
			s.page("/app", app)
			alice.Open(s.base + "/app")
			s.await(alice, `document.title != ""`)
			s.expectHolders("doc:a", "alice")
		})
	}
}

func TestAPersonWhoComesBackFromAnotherSiteCounts(t *testing.T) {
	t.Parallel()
	s, alice := startWithLocks(t)
	s.page("/app", afterLoad(0, edit))
	signIn := startSite(t, "")
	signIn.page("/form", `<title>Sign in</title><a href="`+s.base+`/app">Back</a>`)
	alice.Is(`location = "` + strings.Replace(signIn.URL, "127.0.0.1", browser.PlainHost, 1) + `/form"`)
	s.await(alice, `document.title == "Sign in" && performance.now() > 6000`)
	alice.Click("a")
	s.await(alice, `+document.title > 0`)
	s.expectHolders("doc:a", "alice")
}

func TestAnAddressThatIsTypedAfterADownloadCounts(t *testing.T) {
	t.Parallel()
	s, alice := startWithLocks(t)
	s.page("/app", afterLoad(0, edit))
	// Like a download, this reply leaves the page in place.
	s.app.HandleFunc("/nothing", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	alice.Is(`location = "/nothing"`)
	time.Sleep(4 * time.Second)
	alice.Open(s.base + "/app")
	s.await(alice, `+document.title > 0`)
	s.expectHolders("doc:a", "alice")
}

func TestAPageThatReloadsItselfDoesNotWinItsSeatBack(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1", shortThreshold, "activity input"))
	s.page("/status", editor, "Refresh", "4")
	alice := s.person()
	s.open(alice, "alice", "/status")
	s.letsBobIn("/")
	s.await(alice, `!!document.querySelector("[data-arcs-state]") && !document.cookie.includes("arcs_input")`)
	s.release("bob", "/")
	time.Sleep(2 * time.Second)
	s.expectHolders("seats")
	alice.Click("[data-arcs-do=enter]")
	s.await(alice, greeted)
	s.expectHolders("seats", "alice")
}

// An element's name hides the document's own property of that name.
func TestTheNamesOfAPagesElementsDoNotStopTheScript(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	s.page("/named", editor+`<form name="URL"></form><form name="cookie"></form>`)
	alice := s.person()
	s.open(alice, "alice", "/named")
	s.awaitTicket(alice)
}

// A browser that has too many cookies for a site drops some, which could be the app's.
func TestShortLivedFramesLeaveFewCookies(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	s.page("/brief", neverIdle)
	s.page("/many", strings.Repeat(`<iframe src="/brief"></iframe>`, 20)+afterLoad(0, `
		document.querySelectorAll("iframe").forEach((frame) => frame.remove());
		document.title = document.cookie.split("arcs_left_").length - 1`))
	alice := s.person()
	alice.Open(s.base + "/login?user=alice&to=/many")
	s.await(alice, `document.title != ""`)
	if left := browser.Eval[int](alice, `+document.title`); left < 1 || left > 10 {
		t.Errorf("the frames left %d cookies", left)
	}
}

func TestAPressIsHeardBeforeThePageIsIdle(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	s.page("/busy", neverIdle+editor)
	alice := s.person()
	alice.Open(s.base + "/login?user=alice&to=/busy")
	alice.Press("x")
	s.await(alice, greeted)
}

func TestAPageThatWasNeverIdleReportsAfterBack(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	s.page("/busy", neverIdle+`<script>onpageshow = (event) => window.restored = event.persisted</script>`)
	alice := browser.StartFirefox(t).Person()
	alice.Open(s.base + "/login?user=alice&to=/busy")
	alice.Open(s.base + "/home")
	alice.Is(`history.back()`)
	s.await(alice, `window.restored && performance.getEntriesByType("resource").some((r) => r.name.includes("arcs_action=hello"))`)
}

func TestAReloadedPageKeepsItsTab(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	alice := s.person()
	s.open(alice, "alice", "/")
	s.awaitTicket(alice)
	first := browser.Eval[string](alice, tabNumber)
	alice.Is(`window.old = true`)
	browser.Call(alice, page.Reload, page.ReloadParams{})
	s.await(alice, "!window.old && "+greeted)
	if last := browser.Eval[string](alice, tabNumber); last != first {
		t.Errorf("the tab's number went from %q to %q", first, last)
	}
}
