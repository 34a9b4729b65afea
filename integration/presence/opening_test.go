//go:build ci

package presence

import (
	"testing"

	"github.com/chromedp/cdproto/page"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
)

// neverIdle keeps the gate's script from doing what it leaves until the page has loaded.
const neverIdle = `<script>requestIdleCallback = () => 1</script>`

func TestAPageThatReloadsItselfGivesWay(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, gate("seats 1", shortThreshold, "activity input"), func(s *site, alice tab) {
		s.page("/status", editor, "Refresh", "1")
		alice.Open(s.base + "/login?user=alice&to=/status")
		s.expectHolders("seats", "alice")
		s.letsBobIn("/")
	})
}

func TestTheFirstRequestsOfAPageThatAPersonOpenedCount(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1", "activity input")+gate("/edit/* doc:{path.1} 1", "activity input"))
	alice := s.person()
	s.open(alice, "alice", "/edit/first")
	s.page("/app", neverIdle+`<script>onload = () => fetch("/edit/a").then((reply) => document.title = reply.status)</script>`)
	s.await(alice, `!/arcs_(input|opened)=1/.test(document.cookie)`)
	alice.Open(s.base + "/app")
	s.await(alice, `document.title != ""`)
	s.expectHolders("doc:a", "alice")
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
