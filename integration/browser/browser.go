// Package browser drives a real, headless Chromium for tests.
package browser

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// Browser is one Chromium process, which ends with the test.
type Browser struct {
	t   testing.TB
	ctx context.Context
}

// Start starts the Chromium on PATH, or skips the test if there is none.
func Start(t testing.TB) *Browser {
	t.Helper()
	// A killed Chromium leaves its temporary files behind. One is a socket, for
	// whose path the test's own directory is too long.
	scratch, err := os.MkdirTemp("", "arcs-") //nolint:usetesting // See above.
	h.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(scratch) })
	ctx, stopProcess := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)),
		chromedp.Env("TMPDIR="+scratch),
		chromedp.StartTimeout(h.Patience),
		chromedp.WindowSize(1280, 800),
		chromedp.DisableGPU,
		chromedp.NoFirstRun,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		// Even headless, each window renders its address bar's menus as web pages, which
		// costs more than our own page does. The first two features are chromedp's default.
		chromedp.Flag("disable-features", "Translate,BlinkGenPropertyTrees,WebUIOmniboxPopup,WebUIOmniboxAimPopup"),
		// Chromium will not start as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)...)
	t.Cleanup(stopProcess)
	ctx, stop := chromedp.NewContext(ctx)
	t.Cleanup(stop)
	h.Check(t, chromedp.Do(ctx))
	return &Browser{t: t, ctx: ctx}
}

func findChromium(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	h.Missing(t, "Chromium on PATH", "apt-get install chromium")
	return ""
}

// Person opens a tab that shares no cookies or storage with any other person.
func (b *Browser) Person() *Tab {
	b.t.Helper()
	return openTab(b.ctx, b.t, chromedp.WithNewBrowserContext())
}
