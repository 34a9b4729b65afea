package browser_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp/kb"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestDashboardIsLive(t *testing.T) {
	t.Parallel()
	d := openDashboard(t)
	d.AwaitText("Nobody holds or waits for this pool.")
	d.visit("alice", "bob", "carol")
	d.awaitNames("current", "alice", "bob")
	d.awaitNames("waiting", "carol")
	d.AwaitText("2 of 2")
	d.AwaitText("would have covered all")
	d.Await(`document.querySelector("#chart").ariaLabel.includes("At most 2 in use")`)
	download := strings.TrimPrefix(browser.Eval[string](d.Tab, `document.querySelector("#csv").href`), d.server.URL)
	if csv := d.server.Expect(http.StatusOK, h.Request{Path: download}); !strings.Contains(csv.Body, ",seats,") {
		t.Errorf("the CSV is %v", csv)
	}

	other := d.server.API("/api/other")
	other.Expect(1, h.Begin("sleeper", "0.001"), h.Bind("sleeper", "doc", ""), h.Begin("rival", ""))
	d.Type("#application", "o")
	d.awaitNames("overdue", "sleeper")
	other.Expect(1, h.Bind("rival", "doc", ""))
	d.awaitNames("evictions", "sleeper", "doc")
	d.AwaitText("Was idle too long")

	d.server.Kill()
	d.AwaitText("The server does not answer. These figures are from")
	d.server.Start()
	d.AwaitText("Live")
	d.awaitNames("current", "rival")
}

func TestDashboardPagesAndSearches(t *testing.T) {
	t.Parallel()
	var users []string
	for i := range 47 {
		users = append(users, fmt.Sprintf("user-%02d", i))
	}
	d := openDashboard(t, users...)
	d.awaitNames("waiting", users[2:22]...)
	d.Click(labelled("Waiting: next page"))
	d.awaitNames("waiting", users[22:42]...)
	d.Click(labelled("Waiting: last page"))
	d.AwaitText("41–45 of 45")

	d.api.Expect(1, h.Begin("program", ""), h.Bind("program", "user-3's file", ""))
	d.Type("#search", "USER-3")
	d.awaitNames("found-users", users[30:40]...)
	searches := d.asked("search")
	d.awaitRefresh()
	if polled := d.asked("search") - searches; polled > 1 {
		t.Errorf("the page searched %d more times by itself", polled)
	}
	d.Click(labelled("Release user-35 from seats"))
	d.Click("#proceed")
	d.awaitNames("found-users", append(users[30:35:35], users[36:40]...)...)
	d.Click("#found-pools a")
	d.awaitNames("current", "program")
}

func TestDashboardConfirmsActions(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "alice", "bob")
	d.Click(labelled("Release alice from seats"))
	d.awaitNames("confirm", "alice", "seats")
	d.Click("#cancel")
	d.awaitNames("confirm")
	d.expectHolders("alice", "bob")

	d.Click(labelled("Release alice from seats"))
	d.Click("#proceed")
	d.AwaitText("Released alice.")
	d.awaitNames("current", "bob")
	d.AwaitText("Removed by an operator")
	d.server.AwaitLog("forced release", `"client_ip":"127.0.0.1"`, `"user":"alice"`)

	// The dialog outlasts a refresh, and stays about bob when another has his seat.
	d.Click(labelled("End bob"))
	d.server.Expect(http.StatusOK, h.Visit("bob", "/app").With("Arcs-Action", "release"))
	d.visit("carol")
	d.Await(`document.querySelector("#current .gone")`)
	d.Click("#proceed")
	d.AwaitText(`has no user "bob"`)
	d.expectHolders("carol")
}

func TestDashboardByKeyboard(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "alice", "bob")
	d.tabTo("End bob")
	d.api.Expect(1, h.End("alice"))
	d.visit("carol")
	d.awaitNames("current", "bob", "carol")
	for _, dismiss := range []string{kb.Escape, kb.Enter} {
		if got := d.focused(); got != "End bob" {
			t.Fatalf("the focus moved to %q", got)
		}
		d.press(kb.Enter)
		d.awaitNames("confirm", "bob")
		d.press(dismiss)
		d.awaitNames("confirm")
	}
	d.expectHolders("bob", "carol")

	d.press(kb.Enter)
	d.tabTo("proceed")
	d.press(kb.Enter)
	d.awaitNames("current", "carol")
	d.expectHolders("carol")

	d.tabTo("Range of the chart")
	d.press("\t" + kb.End)
	d.AwaitText("of 2 in use")
	// Unlike a keyboard, press would type the slash even though the page took the key.
	browser.Call(d.Tab, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	d.press("car")
	d.awaitNames("found-users", "carol")
}

func TestDashboardKeepsRowsUnderThePointer(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "alice", "bob", "carol", "dave")
	there := d.pointAt(labelled("End carol"))
	d.api.Expect(1, h.End("alice"))
	d.visit("carol")
	d.AwaitText("Rows stay in place")
	d.awaitRefresh()
	if got := browser.Eval[string](d.Tab, there+".ariaLabel"); got != "End carol" {
		t.Fatalf("the pointer is now over %q", got)
	}
	d.pointAt("h1")
	d.awaitNames("current", "bob", "carol")
	d.awaitNames("waiting", "dave")
}

func TestDashboardPausesWhileHidden(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "alice")
	// A headless tab is always visible, so the page is told otherwise. A timer
	// that outlasts the page's own shows whether that one fired.
	fetches := browser.Eval[[2]int](d.Tab, `(async () => {
		let count = 0;
		const original = fetch, hide = value => {
			Object.defineProperty(document, "hidden", {value, configurable: true});
			document.dispatchEvent(new Event("visibilitychange"));
		};
		fetch = (...args) => (count++, original(...args));
		hide(true);
		await new Promise(done => setTimeout(done, 3000));
		const hidden = count;
		hide(false);
		return [hidden, count];
	})()`)
	if fetches[0] != 0 || fetches[1] == 0 {
		t.Errorf("got %d requests while hidden, and %d on being shown", fetches[0], fetches[1])
	}
}

func TestDashboardShowsHostileNamesAsText(t *testing.T) {
	t.Parallel()
	const user = `<img src=x onerror=alert(1)>"'&amp;+%41{{env "PORT"}}{http.request.host}`
	pool := `=1+1#&resource=</script><b>` + strings.Repeat("w", 900)
	d := openDashboard(t)
	browser.Call(d.Tab, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: 360, Height: 740, DeviceScaleFactor: 1})
	for _, name := range []string{user, "\u202eecila"} {
		d.api.Expect(1, h.Begin(name, "600"), h.Bind(name, pool, "2"))
	}
	d.awaitNames("pools", "seats", pool)
	d.Click("#pools li:last-child a")
	d.awaitNames("current", user, "<U+202E>ecila")
	d.AwaitText("would have covered")
	d.Click("#current [data-action=release]")
	d.awaitNames("confirm", user, pool)
	d.Click("#proceed")
	d.awaitNames("evictions", user, pool)
	if !browser.Eval[bool](d.Tab, `document.documentElement.scrollWidth <= innerWidth`) {
		t.Error("the page is wider than a phone")
	}
	d.Type("#search", "<img")
	d.awaitNames("found-users", user)
	if browser.Eval[bool](d.Tab, `Boolean(document.querySelector("img, b"))`) {
		t.Error("a name became markup")
	}
}
