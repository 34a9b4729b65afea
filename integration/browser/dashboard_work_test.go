package browser_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp/kb"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestDashboardShowsJobs(t *testing.T) {
	t.Parallel()
	d := openDashboard(t, "alice")
	if text := d.Text(); strings.Contains(text, "Jobs") || strings.Contains(text, "Saved state") {
		t.Errorf("with no job and no state, the page has %q", text)
	}
	const job = "<b>scan"
	d.api.Succeed("Submit", "JobID", job, "ChunkCount", "10", "Attempts", "1")
	d.api.Expect(1, h.Begin("worker", ""))
	for range 6 {
		d.api.Succeed("Claim", "UserID", "worker", "JobID", job)
	}
	d.AwaitText("6 running")
	d.awaitNames("pools", "seats")
	for n, outcome := range []string{"close", "close", "fail"} {
		d.api.Succeed("Finish", "UserID", "worker", "ResourceID", fmt.Sprint(job, "/", n), "Outcome", outcome)
	}
	const bar = `document.querySelector("[role=progressbar]")`
	d.Await(bar + `.ariaValueText === "2 closed, 1 failed, 3 running, 4 pending"`)
	if got := browser.Eval[[]string](d.Tab, `(b => [b.ariaLabel, b.ariaValueNow, b.ariaValueMax])(`+bar+`)`); !slices.Equal(got, []string{job, "3", "10"}) {
		t.Errorf("the bar says %q", got)
	}
	if got := browser.Eval[[]int](d.Tab, `[...`+bar+`.children].map(e => Math.round(10 * e.offsetWidth / e.parentNode.offsetWidth))`); !slices.Equal(got, []int{2, 1, 3, 4}) {
		t.Errorf("the bar's parts take %v tenths", got)
	}

	d.tabTo("Discard " + job)
	d.press(kb.Enter)
	d.awaitNames("confirm", job)
	d.Click("#proceed")
	d.AwaitText("Discarded " + job)
	d.Await(`document.querySelector("#jobs").hidden`)
	d.awaitNames("current", "alice")
}

func TestDashboardShowsAndDeletesSavedState(t *testing.T) {
	t.Parallel()
	d := openDashboard(t)
	browser.Call(d.Tab, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: 360, Height: 740, DeviceScaleFactor: 1})
	const markup = "</pre><img src=x onerror=alert(1)>{{env \"PORT\"}}\n\tnext"
	var names []string
	d.api.Expect(1, h.Begin("editor", ""))
	for i := range 21 {
		names = append(names, fmt.Sprintf("doc:%02d", i))
		d.api.Expect(1, h.Bind("editor", names[i], ""))
		d.api.Succeed("Save", "UserID", "editor", "ResourceID", names[i], "State", "draft", "Savepoint", "first")
	}
	d.api.Succeed("Save", "UserID", "editor", "ResourceID", "doc:20", "State", markup+"\u202e\u009b")
	d.api.Expect(1, h.End("editor"))
	d.awaitNames("saved", names[:20]...)
	d.Click(labelled("Saved state: next page"))
	d.awaitNames("saved", "doc:20")
	d.AwaitText("1 savepoint")
	if d.asked("state") > 0 {
		t.Error("the page fetched a text that nobody asked for")
	}

	awaitState := func(want string) {
		t.Helper()
		h.Eventually(t, "the dialog shows "+want, func() bool { return slices.Equal(d.texts("#viewer pre"), []string{want}) })
	}
	d.Click(labelled("View the state of doc:20"))
	awaitState(markup + "<U+202E><U+009B>")
	if browser.Eval[bool](d.Tab, `Boolean(document.querySelector("img")) || document.documentElement.scrollWidth > innerWidth`) {
		t.Error("the state became markup, or the page is wider than a phone")
	}
	d.Type("#viewer-point", "S")
	awaitState("draft")
	d.Click("#viewer-close")

	// Once its only row is gone, the last page gives way to the one before.
	d.Click(labelled("Delete the state of doc:20"))
	d.awaitNames("confirm", "doc:20")
	d.Click("#proceed")
	d.awaitNames("saved", names[:20]...)
	d.server.AwaitLog("forced delete", `"resource":"doc:20"`)
	d.Type("#prefix", "doc:1")
	d.awaitNames("saved", names[10:20]...)
	d.Type("#prefix", "x")
	d.AwaitText("No resource with saved state")
}

func TestDashboardChartsTheSharedHistoryApart(t *testing.T) {
	t.Parallel()
	d := openDashboard(t)
	d.api.Expect(1, h.Begin("program", ""), h.Bind("program", "(other)", "3"))
	for i := range 21 {
		d.api.Expect(1, h.Bind("program", fmt.Sprint("lock", i), "1"))
	}
	d.Click("#pools [href*=other]")
	d.AwaitText("would have covered")
	d.Type("#history-pool", "Sh")
	d.AwaitText("These pools share one history")
}
