package browser_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// dashboard is a tab on the dashboard of a site with a gate and the API.
type dashboard struct {
	*browser.Tab
	t      *testing.T
	server *h.Server
	api    h.API
}

// openDashboard returns a tab that must end with no fault, and no request but to
// its own URL. The users ask for the gate's two seats first.
func openDashboard(t *testing.T, users ...string) *dashboard {
	t.Helper()
	chromium := browser.Start(t)
	server := h.Start(t, h.Global("application Other\napplication default {\nledger\n}")+h.Site(`
		arcs_gate /app seats 2 {
			user {header.X-User}
		}
		handle_path /api/* {
			arcs_api
		}
		handle_path /ops/* {
			templates
			route {
				arcs_dashboard
			}
		}`))
	d := &dashboard{chromium.Person(), t, server, server.API("/api/default")}
	t.Cleanup(func() {
		if faults := d.Faults(); len(faults) > 0 {
			t.Errorf("the page had faults: %q", faults)
		}
		for _, request := range d.Requests() {
			if path, _, _ := strings.Cut(request.URL, "?"); path != server.URL+"/ops/" && path != "data:," {
				t.Errorf("the page asked for %s", request.URL)
			}
		}
	})
	d.visit(users...)
	d.Open(server.URL + "/ops/")
	d.AwaitText("Live")
	return d
}

func (d *dashboard) visit(users ...string) {
	d.t.Helper()
	for _, user := range users {
		if reply := d.server.Send(h.Visit(user, "/app")); reply.Status != http.StatusOK && reply.Status != http.StatusTooManyRequests {
			d.t.Fatalf("%s: got %v", user, reply)
		}
		h.StayThere(d.t, d.server, h.Visit(user, "/app"))
	}
}

// texts returns the text of each visible element that a selector finds.
func (d *dashboard) texts(selector string) []string {
	d.t.Helper()
	return browser.Eval[[]string](d.Tab, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)`, selector))
}

// awaitNames waits until the list with this ID shows exactly these names.
func (d *dashboard) awaitNames(id string, want ...string) {
	d.t.Helper()
	h.Eventually(d.t, fmt.Sprintf("#%s shows %q", id, want), func() bool { return slices.Equal(d.texts("#"+id+" bdi"), want) })
}

func (d *dashboard) expectHolders(want ...string) {
	d.t.Helper()
	h.ExpectHolders(d.t, d.api.Info(), "seats", want...)
}

// asked counts the requests for one kind of data.
func (d *dashboard) asked(data string) int {
	return len(slices.DeleteFunc(d.Requests(), func(r browser.Request) bool { return !strings.Contains(r.URL, "data="+data) }))
}

// awaitRefresh returns once the page has shown a reply that it asked for after this call.
func (d *dashboard) awaitRefresh() {
	d.t.Helper()
	before := d.asked("live")
	h.Eventually(d.t, "the page refreshes", func() bool { return d.asked("live") >= before+2 })
}

func (d *dashboard) press(keys string) {
	d.t.Helper()
	d.Do(chromedp.KeyEvent(keys))
}

func (d *dashboard) focused() string {
	d.t.Helper()
	return browser.Eval[string](d.Tab, `document.activeElement.ariaLabel ?? document.activeElement.id`)
}

func (d *dashboard) tabTo(label string) {
	d.t.Helper()
	for range 50 {
		if d.press("\t"); d.focused() == label {
			return
		}
	}
	d.t.Fatalf("the Tab key never reaches %q", label)
}

// pointAt moves the mouse to an element, and returns an expression for what is there.
func (d *dashboard) pointAt(selector string) string {
	d.t.Helper()
	at := browser.Eval[[2]float64](d.Tab, fmt.Sprintf(`(r => [r.x + r.width/2, r.y + r.height/2])(document.querySelector(%q).getBoundingClientRect())`, selector))
	browser.Call(d.Tab, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseMoved", X: at[0], Y: at[1]})
	return fmt.Sprintf("document.elementFromPoint(%f, %f)", at[0], at[1])
}

func labelled(label string) string { return fmt.Sprintf("[aria-label=%q]", label) }
