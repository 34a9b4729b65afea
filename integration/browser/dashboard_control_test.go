package browser_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp/kb"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// confirm fills in the open dialog, from pairs of a field and its text, and sends it.
func (d *dashboard) confirm(fields ...string) {
	d.t.Helper()
	for i := 0; i < len(fields); i += 2 {
		d.Type("#confirm [name="+fields[i]+"]", fields[i+1])
	}
	d.Click("#proceed")
}

// waitingPage opens the gate's page for a user who must wait.
func (d *dashboard) waitingPage(user string) *browser.Tab {
	d.t.Helper()
	tab := browser.Start(d.t).Person()
	tab.SetHeader("X-User", user)
	tab.Open(d.server.URL + "/app")
	tab.AwaitText("You are in the queue")
	return tab
}

func TestDashboardMakesAndEndsControls(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "alice", "bob")
	carol := d.waitingPage("carol")
	d.AwaitText("by the config")
	d.Click(labelled("Why alice has a seat"))
	d.awaitNames("why-leases", "seats", "GET /app")
	d.Click("#why-close")
	d.Click("#pause")
	d.confirm("message", "Back at <noon>.", "for", "1h")
	d.AwaitText("Paused: “Back at <noon>.” · by 127.0.0.1")
	carol.AwaitText("Back at <noon>.")

	d.Click("#set")
	d.confirm("capacity", "x")
	d.AwaitText("give a whole number")
	d.Type("#confirm [name=capacity]", kb.End+kb.Backspace+"3"+kb.Enter)
	d.AwaitText("overridden, paused")
	d.AwaitText("2 of 3")
	d.Click(labelled("Ban alice"))
	d.confirm()
	d.awaitNames("control-list", "seats", "seats", "alice")
	d.server.Expect(http.StatusForbidden, h.Visit("alice", "/app"))
	d.expectHolders("bob")

	d.Click("#reset")
	d.confirm()
	// Rows stay in place under the pointer, which the dialog has left over a list.
	d.pointAt("h1")
	d.awaitNames("current", "bob", "carol")
	d.Click(labelled("Unban alice"))
	d.confirm()
	d.awaitNames("control-list")
	d.Click("#ban")
	d.confirm("user", "eve")
	d.awaitNames("control-list", "eve")

	d.Type("#ledger-step", "d")
	h.Eventually(t, "the ledger has all three", func() bool { return len(d.texts("#ledger-rows bdi")) == 3 })
	d.Type("#ledger-by", kb.ArrowDown)
	d.awaitNames("ledger-rows", "(no group)")
}

func TestDashboardRemovesOnlyWhatItShowed(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "alice", "bob", "carol")
	d.Click(labelled("Release carol from seats"))
	d.AwaitText("Release this place in the queue?")
	d.api.Expect(1, h.End("alice"))
	d.visit("carol")
	d.confirm()
	d.AwaitText("has changed since it was shown")
	d.expectHolders("bob", "carol")
	d.Click("#cancel")

	dave := d.waitingPage("dave")
	// The row that has the focus stays, even though carol has left that list.
	d.Click("h1")
	d.awaitNames("waiting", "dave")
	d.Click(labelled("End dave"))
	d.confirm()
	dave.AwaitText("An administrator removed you from the queue.")
	d.awaitRefresh()
	d.awaitNames("waiting")
}

func TestDashboardTellsNamesApartOnAPhone(t *testing.T) {
	t.Parallel()
	d := openDashboard(t)
	browser.Call(d.Tab, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: 360, Height: 640, DeviceScaleFactor: 1})
	emoji, long := strings.Repeat("👩\u200d", 59)+"👩", strings.Repeat("W", 1024)
	for _, name := range []string{"alice", "alice\u200d", "alice\ufe0f", "alice\u3164", emoji, long} {
		d.api.Expect(1, h.Begin(name, ""), h.Bind(name, long, "0"))
	}
	d.awaitNames("pools", "seats", long)
	d.Click("#pools li:last-child a")
	d.awaitNames("current", "alice", "alice<U+200D>", "alice<U+FE0F>", "alice<U+3164>", strings.ReplaceAll(emoji, "\u200d", "<U+200D>"), long)
	for _, row := range []int{5, 6} {
		d.Click(fmt.Sprintf("#current tr:nth-child(%d) [data-action=release]", row))
		if !browser.Eval[bool](d.Tab, `(r => r.right <= 360 && r.bottom <= 640 && document.documentElement.scrollWidth <= 360)(document.querySelector("#proceed").getBoundingClientRect())`) {
			t.Errorf("the page, or the dialog of row %d, does not fit", row)
		}
		d.Click("#cancel")
	}
}

func TestDashboardReachesEverything(t *testing.T) {
	t.Parallel()
	d := openDashboard(t)
	calls := []string{`{"Method":"Begin","UserID":"keeper"}`, `{"Method":"Bind","UserID":"keeper","ResourceID":"idle-now"}`, `{"Method":"Release","UserID":"keeper","ResourceID":"idle-now"}`}
	for i := range 156 {
		calls = append(calls, fmt.Sprintf(`{"Method":"Bind","UserID":"keeper","ResourceID":"pool-%03d","Capacity":2}`, i),
			fmt.Sprintf(`{"Method":"Submit","JobID":"job-%03d","ChunkCount":1}`, i), fmt.Sprintf(`{"Method":"Begin","UserID":"joanna-%d"}`, i))
	}
	d.server.Expect(http.StatusOK, h.PostJSON("/api/default", "["+strings.Join(calls, ",")+"]"))
	d.api.Expect(1, h.Begin("Ann", ""))
	d.visit("alice", "bob", "carol")
	d.AwaitText("157 pools · 1 waiting")
	d.Click(labelled("Pools: next page"))
	d.AwaitText("pool-155")
	d.Click(labelled("Jobs: next page"))
	d.AwaitText("101–156 of 156")
	d.Type("#range", "7")
	d.Await(`document.querySelector("#history-pool [value=idle-now]")`)
	d.Click(labelled("Pools: first page"))
	d.pointAt("h1")
	d.AwaitText("pool-000")

	d.Type("#search", "ann")
	d.AwaitText("The first 25 users")
	presses := 0
	for ; d.focused() != "End Ann" && presses < 200; presses++ {
		d.press("\t")
	}
	if first := d.texts("#found-users bdi")[0]; first != "Ann" || presses > 5 {
		t.Errorf("%s is first, and Ann is %d presses of Tab away", first, presses)
	}
	searches := d.asked("search")
	d.api.Expect(1, h.Bind("Ann", "easel", ""))
	d.AwaitText("easel · current")
	if d.asked("search") > searches+1 {
		t.Error("the row waited for further searches")
	}
	d.Type("#search", kb.End+strings.Repeat(kb.Backspace, 3)+"keeper")
	d.AwaitText("Only 50 of the leases and places of keeper are shown.")
}

func TestDashboardShowsNothingStaleAsCurrent(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "alice")
	d.AwaitText("would have covered")
	d.Type("#search", "alice")
	d.awaitNames("found-users", "alice")
	// From now on the server seems to hang, and a request ends only when the page gives it up.
	browser.Eval[bool](d.Tab, `Boolean(fetch = (_, {signal}) => new Promise((_, fail) => signal.onabort = fail))`)
	d.Type("#search", "x")
	d.awaitNames("found-users")
	d.AwaitText("The server is slow to answer. These figures are from")
	d.Type("#search", strings.Repeat(kb.Backspace, 6))
	d.awaitNames("current", "alice")
	d.Type("#range", "7")
	d.Await(`document.querySelector("#csv").href.includes("range=7d") && !document.querySelector("#chart").checkVisibility({visibilityProperty: true})`)
	d.Type("#application", "o")
	d.Await(`["#current bdi", "#csv", "#pools"].every(selector => !document.querySelector(selector).checkVisibility({opacityProperty: true}))`)
}
