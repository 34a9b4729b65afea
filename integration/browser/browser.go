// Package browser drives a real, headless Chromium for tests.
package browser

import (
	"context"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// Browser is a test's use of Chromium.
type Browser struct {
	t   h.T
	ctx context.Context
}

// shared is the Chromium of all the tests that are running, since starting one
// costs more than most tests do. Their people share no cookies, cache or storage.
var shared struct {
	sync.Mutex
	users int
	ctx   context.Context
	stop  func()
}

// Start returns the Chromium on PATH, or skips the test if there is none. The
// process ends when no test uses it any more.
func Start(t testing.TB) *Browser {
	t.Helper()
	program := FindChromium()
	if program == "" {
		h.Missing(t, "Chromium on PATH", "apt-get install chromium")
	}
	return StartProgram(t, program)
}

// StartProgram is Start for a caller that has found Chromium itself.
func StartProgram(t h.T, program string) *Browser {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.users == 0 {
		var err error
		shared.ctx, shared.stop, err = launch(program)
		h.Check(t, err)
	}
	shared.users++
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		if shared.users--; shared.users == 0 {
			shared.stop()
		}
	})
	return &Browser{t: t, ctx: shared.ctx}
}

func launch(program string) (ctx context.Context, stop func(), err error) {
	// A killed Chromium leaves its temporary files behind, so they get a directory of their own.
	scratch, err := os.MkdirTemp("", "arcs-")
	if err != nil {
		return nil, nil, err
	}
	ctx, stopProcess := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program),
		chromedp.Env("TMPDIR="+scratch),
		chromedp.StartTimeout(h.Patience),
		chromedp.WindowSize(1280, 800),
		chromedp.DisableGPU,
		chromedp.NoFirstRun,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP "+PlainHost+" 127.0.0.1"),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		// Even headless, each window renders its address bar's menus as web pages, which
		// costs more than our own page does. The first two features are chromedp's default.
		chromedp.Flag("disable-features", "Translate,BlinkGenPropertyTrees,WebUIOmniboxPopup,WebUIOmniboxAimPopup"),
		// Chromium will not start as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)...)
	ctx, disconnect := chromedp.NewContext(ctx)
	stop = func() {
		disconnect()
		stopProcess()
		os.RemoveAll(scratch)
	}
	if err := chromedp.Do(ctx); err != nil {
		stop()
		return nil, nil, err
	}
	return ctx, stop, nil
}

// FindChromium returns the Chromium on PATH, or "".
func FindChromium() string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// Person opens a tab that shares no cookies or storage with any other person.
func (b *Browser) Person() *Tab {
	b.t.Helper()
	return openTab(b.ctx, b.t, chromedp.WithNewBrowserContext())
}
