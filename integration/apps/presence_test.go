//go:build ci && !race

package apps

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// appThreshold is longer than the ten seconds between JupyterLab's polls, so an
// idle tab would keep its seat for good if they counted.
const appThreshold = 12 * time.Second

// contest is a person in a browser who has an app's only seat, and a rival who wants it.
type contest struct {
	t      *testing.T
	app    string
	server *h.Server
	person *browser.Tab
	rival  h.Request
}

func (c contest) rivalEnters() bool {
	c.server.Send(c.rival)
	return h.ReadStanding(c.t, c.server.Send(h.Action("status", c.rival))).State == "holding"
}

func (c contest) rivalLeaves() { c.server.Expect(http.StatusOK, h.Action("release", c.rival)) }

// play has the person keep the seat by work that sends the app nothing, lose it by idleness, and get it back.
func (c contest) play(work func()) {
	c.t.Helper()
	browser.Eval[bool](c.person, "window.neverReloaded = true")
	for start := time.Now(); time.Since(start) < appThreshold*4/3; time.Sleep(time.Second) {
		if work(); c.rivalEnters() {
			c.t.Fatalf("someone who was working lost the seat after %v", time.Since(start))
		}
	}
	h.Eventually(c.t, "the person is warned", func() bool {
		// This keeps the rival waiting, and takes no seat.
		c.server.Send(h.Action("status", c.rival))
		return c.person.Is(browser.OverlaySays("Are you still there?"))
	})
	c.person.Record(c.app + "-warning")
	h.Eventually(c.t, "the forgotten tab gives way", c.rivalEnters)
	c.person.Await(browser.OverlaySays("while you were idle"))

	// The app's own retries must take neither a free seat nor a place.
	c.rivalLeaves()
	time.Sleep(3 * time.Second)
	if !c.rivalEnters() {
		c.t.Fatal("the forgotten tab came back by itself")
	}
	c.person.Press("q")
	c.person.Await(browser.OverlaySays("You are in the queue"))
	c.person.Record(c.app + "-panel")
	c.rivalLeaves()
	c.person.Await("!" + browser.Overlay + " && neverReloaded")
}

// awaitFile waits until a file of the app has some text.
func awaitFile(t *testing.T, path, text string) {
	t.Helper()
	h.Eventually(t, path+" has "+text, func() bool {
		content, _ := os.ReadFile(path) // The app may not have written it yet.
		return strings.Contains(string(content), text)
	})
}
