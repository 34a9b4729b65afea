//go:build ci

package presence

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func (s *site) bobEnters(path string) bool { return s.Send(as("bob", path)).Status == h.Admitted }

// tab is what Chromium's and Firefox's have in common.
type tab interface {
	Open(url string)
	Is(expression string) bool
	Press(keys string)
	Quit()
}

// greeted is true once the gate has answered the script.
const greeted = `performance.getEntriesByType("resource").some((r) => r.name.includes("arcs_action") && r.responseStatus == 200)`

func (s *site) await(tab tab, expression string) {
	s.t.Helper()
	h.Eventually(s.t, expression, func() bool { return tab.Is(expression) })
}

func (s *site) open(tab tab, user, path string) {
	s.t.Helper()
	tab.Open(s.base + "/login?user=" + user + "&to=" + path)
	s.await(tab, greeted)
}

// awaitTicket waits until the page can say that it has gone. The browser lists the
// gate's answer before the script has read it, but a report of input shows that it has.
func (s *site) awaitTicket(tab tab) {
	s.t.Helper()
	h.Eventually(s.t, "the page reports input", func() bool {
		tab.Press("x")
		return tab.Is(`performance.getEntriesByType("resource").some((r) => r.name.includes("arcs_action=input"))`)
	})
}

// person returns a tab of Chromium that must end with no exception and no breach of a policy.
func (s *site) person() *browser.Tab {
	tab := browser.Start(s.t).Person()
	s.t.Cleanup(func() {
		if faults := tab.Faults(); len(faults) > 0 {
			s.t.Errorf("the page had faults: %q", faults)
		}
	})
	return tab
}

// keepsOut requires that bob be refused for some time, while work is done again and again.
func (s *site) keepsOut(path string, span time.Duration, work func()) {
	s.t.Helper()
	for start := time.Now(); time.Since(start) < span; time.Sleep(200 * time.Millisecond) {
		if work(); s.bobEnters(path) {
			s.t.Fatalf("bob got in after %v", time.Since(start))
		}
	}
}

func (s *site) letsBobIn(path string) {
	s.t.Helper()
	h.Eventually(s.t, "bob gets in", func() bool { return s.bobEnters(path) })
}
