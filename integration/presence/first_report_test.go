//go:build ci

package presence

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
)

const tabNumber = `new URL(performance.getEntriesByType("resource").find((r) => r.name.includes("arcs_action")).name).searchParams.get("arcs_tab")`

func TestAPageThatIsLeftBeforeItIsIdleHandsOnItsTab(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	alice := s.person()
	browser.Call(alice, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{
		Source: `if (location.pathname == "/home") requestIdleCallback = () => 1`,
	})
	s.open(alice, "alice", "/")
	first := browser.Eval[string](alice, tabNumber)
	alice.Click("a")
	// The script removes its tag when it starts.
	s.await(alice, `location.pathname == "/home" && document.readyState == "complete" && !document.querySelector("script")`)
	alice.Is(`location = "/next"`)
	s.await(alice, `location.pathname == "/next" && `+greeted)
	if last := browser.Eval[string](alice, tabNumber); last != first {
		t.Errorf("the tab's number went from %q to %q", first, last)
	}
	for _, request := range alice.Requests() {
		// An abandon is only for locks, which list pages and not tabs.
		lacksTab := strings.Contains(request.URL, "arcs_tab=&") && !strings.Contains(request.URL, "arcs_action=abandon")
		if lacksTab || strings.Contains(request.URL, "arcs_page=&") {
			t.Errorf("a report lacks a number: %s", request.URL)
		}
	}
}

// leavesBeforeIdle is a page that goes elsewhere once the gate's script has run, but before its first report.
func leavesBeforeIdle(to string) string {
	return neverIdle + `<script>onload = () => setTimeout(() => location = "` + to + `")</script>`
}

func TestAnEditorThatIsLeftBeforeItIsIdleGivesWay(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, lock(), func(s *site, alice tab) {
		s.page("/edit/a", leavesBeforeIdle("/home"))
		alice.Open(s.base + "/login?user=alice&to=/home")
		alice.Is(`location = "/edit/a"`)
		s.await(alice, `document.referrer.includes("/edit/a")`)
		s.expectHolders("doc:a", "alice")
		s.letsBobIn("/edit/a")
	})
}
