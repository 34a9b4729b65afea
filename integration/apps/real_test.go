//go:build ci && !race

// The real apps are slow to start, so they need the tag ci. They are left out of
// the race run, which they would slow down with little code of ours to show for it.

package apps

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	environmentVariable = "CADDY_ARCS_APPS"
	// password is the one that the start scripts set.
	password = "pass-word-123"
)

// realApp is an app that a start script runs.
type realApp struct {
	t                        *testing.T
	script, environment, dir string
	port                     string
}

// findApp prepares an app, or skips the test.
func findApp(t *testing.T, script string) *realApp {
	t.Helper()
	return findAppIn(t, environmentVariable, "micromamba create -p DIR -c conda-forge gitea jupyterlab", script)
}

// findAppIn is findApp for an app whose folder another environment variable names.
func findAppIn(t *testing.T, variable, install, script string) *realApp {
	t.Helper()
	app := &realApp{t: t, environment: os.Getenv(variable), port: h.FreePort(t)}
	if app.environment == "" {
		h.Missing(t, "the app of "+script, "run "+install+", and set "+variable+"=DIR")
	}
	app.script = filepath.Join(h.Root(t), "..", "shared", "apps", script)
	if _, err := os.Stat(app.script); err != nil {
		h.Missing(t, "the app's start script", "put it at "+app.script)
	}
	var err error
	app.dir, err = os.MkdirTemp("", "app") //nolint:usetesting // Under root the apps run as nobody, who cannot reach t.TempDir.
	h.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(app.dir) })
	return app
}

func (app *realApp) address() string { return "127.0.0.1:" + app.port }

// start runs the app until the test ends, and waits until readyPath gives 200.
func (app *realApp) start(readyPath string, env ...string) {
	t := app.t
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "app.log"))
	h.Check(t, err)
	defer log.Close()
	cmd := h.Command(t, "sh", app.script, app.environment, app.dir, app.port)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, env...), log, log
	h.Check(t, cmd.Start())
	t.Cleanup(func() {
		// Killing JupyterLab would leave its kernels behind.
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
		if output, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the app's log ends:\n%s", output[max(0, len(output)-3000):])
		}
	})
	h.Eventually(t, "the app is ready", func() bool {
		response, err := http.Get("http://" + app.address() + readyPath)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// startRecipe serves the Caddyfile of a recipe in the manual. Swaps are pairs
// of a text in it and its replacement.
func startRecipe(t *testing.T, name string, swaps ...string) *h.Server {
	t.Helper()
	recipe, err := os.ReadFile(filepath.Join(h.Root(t), "docs", "recipes", name))
	h.Check(t, err)
	_, block, _ := strings.Cut(strings.ReplaceAll(string(recipe), "\r\n", "\n"), "```caddyfile\n")
	_, block, _ = strings.Cut(block, ".example.com {\n")
	directives, _, _ := strings.Cut(block, "}\n```")
	for i := 0; i < len(swaps); i += 2 {
		if !strings.Contains(directives, swaps[i]) {
			t.Fatalf("%s has no %q", name, swaps[i])
		}
	}
	return startSite(t, strings.NewReplacer(swaps...).Replace(directives))
}

// recordControl notes what a page's control requests are answered, where the
// next page can read it.
const recordControl = `{
	const plain = fetch;
	window.fetch = async (url, options) => {
		const reply = await plain(url, options), action = options?.headers?.["Arcs-Action"];
		if (action) sessionStorage.lastControl = action + " " + (await reply.clone().json()).state;
		return reply;
	};
}`

// newPerson returns a tab for which awaitEntry works.
func newPerson(chromium *browser.Browser) *browser.Tab {
	tab := chromium.Person()
	browser.Call(tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: recordControl})
	return tab
}

func awaitFirstPlace(tab *browser.Tab) {
	tab.AwaitText("You are in the queue")
	tab.Await(`document.querySelector("[data-arcs=position]").innerText == "1"`)
}

// awaitFirstReport waits until the gate knows of the tab's page. On a busy machine, one that is left sooner may keep its lock.
func awaitFirstReport(tab *browser.Tab) {
	tab.Await(`performance.getEntriesByType("resource").some((r) => r.name.includes("arcs_action") && r.responseStatus == 200)`)
}

func pagesLoaded(tab *browser.Tab) (count int) {
	for _, request := range tab.Requests() {
		if request.Navigation {
			count++
		}
	}
	return count
}

// awaitEntry frees a seat, and requires the waiting tab to reach the app, which
// the selector finds, by one reload that the long poll caused.
func awaitEntry(t *testing.T, waiting *browser.Tab, selector string, freeSeat func()) {
	t.Helper()
	before := pagesLoaded(waiting)
	freeSeat()
	waiting.Await(`document.querySelector("` + selector + `")`)
	cause := browser.Eval[string](waiting, `sessionStorage.lastControl ?? "none"`)
	if reloads := pagesLoaded(waiting) - before; cause != "wait free" || reloads != 1 {
		t.Fatalf("entered after %d reloads and the control reply %q", reloads, cause)
	}
}

// logEntryDelay reports the time from a moment in Unix milliseconds to the first
// byte of the tab's page.
func logEntryDelay(t *testing.T, tab *browser.Tab, since int64) {
	t.Helper()
	arrival := browser.Eval[float64](tab, `performance.timeOrigin + performance.getEntriesByType("navigation")[0].responseStart`)
	t.Logf("the app's page arrived %d ms after the other person began to log out", int64(arrival)-since)
}

// typeKeys types wherever the focus is.
func typeKeys(tab *browser.Tab, keys string) { tab.Do(chromedp.KeyEvent(keys)) }
