//go:build ci && !race

package apps

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// counterNotebook has one cell, which counts its runs in a variable.
const counterNotebook = `{
	"nbformat": 4, "nbformat_minor": 5,
	"metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
	"cells": [{
		"id": "a", "cell_type": "code", "metadata": {}, "outputs": [], "execution_count": null,
		"source": "runs = globals().get('runs', 0) + 1\nprint(f'Run {runs}.')"
	}]
}`

// labThreshold is longer than the ten seconds between JupyterLab's polls, so an
// idle tab would keep its seat for good if they counted.
const labThreshold = 15 * time.Second

// labPage finds JupyterLab's own page before its scripts have run.
const labPage = "#jupyter-config-data"

// notebook is a tab that has counterNotebook open.
type notebook struct {
	*browser.Tab
	runs int
}

func (n *notebook) run() {
	n.Click(".jp-Cell .jp-InputPrompt")
	n.Do(chromedp.KeyEvent("\r", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	n.runs++
	n.AwaitText(fmt.Sprintf("Run %d.", n.runs))
}

// openLabLogin leaves a tab at the login form, with the password typed.
func openLabLogin(chromium *browser.Browser, url string) *browser.Tab {
	tab := newPerson(chromium)
	tab.Open(url)
	tab.Type("#password_input", password)
	return tab
}

func TestJupyterLab(t *testing.T) {
	t.Parallel()
	lab := findApp(t, "start-jupyter.sh")
	chromium := browser.Start(t)
	h.Check(t, os.Mkdir(filepath.Join(lab.dir, "files"), 0o755))
	h.Check(t, os.WriteFile(filepath.Join(lab.dir, "files", "counter.ipynb"), []byte(counterNotebook), 0o644))
	lab.start("/api")
	server := startRecipe(t, "jupyterlab.md", "127.0.0.1:8888", lab.address(), "seats 5", "seats 1", "30m", labThreshold.String())

	alice := &notebook{Tab: openLabLogin(chromium, server.URL+"/lab/tree/counter.ipynb")}
	bob := openLabLogin(chromium, server.URL+"/lab/workspaces/bob")
	expectHolders(t, server, "seats")
	alice.Click("#login_submit")
	alice.AwaitText("| Idle")
	alice.run()
	aliceOnly := holders(server, "seats")

	bob.Click("#login_submit")
	awaitFirstPlace(bob)
	// Running a cell is the only traffic here, and it goes over the kernel's socket.
	var lastWork time.Time
	for start := time.Now(); time.Since(start) < labThreshold*3/2; time.Sleep(time.Second) {
		lastWork = time.Now()
		alice.run()
		expectHolders(t, server, "seats", aliceOnly...)
	}

	// Alice goes idle, with her tab still polling.
	awaitEntry(t, bob, labPage, func() {})
	if idle := time.Since(lastWork); idle < labThreshold {
		t.Fatalf("the seat was lost after at most %v", idle)
	}
	bob.Await(`document.querySelector("#jp-main-dock-panel")`)
	alice.AwaitText("| Connecting")
	alice.AwaitText("Server Connection Error")
	// His page is still loading, and a request after the logout would take the seat again.
	formerBob := holders(server, "seats")[0]
	bob.Open("about:blank")
	bob.Open(server.URL + "/logout")
	expectHolders(t, server, "seats")

	// On her return a save takes the free seat, and the kernel still has her count.
	alice.Click(".jp-Dialog input[type=checkbox]")
	alice.Click(".jp-Dialog-footerButtons button")
	alice.Click("[data-command='docmanager:save']")
	h.Eventually(t, "the save takes a seat", func() bool { return slices.Equal(holders(server, "seats"), aliceOnly) })
	bob.Open(server.URL + "/lab/workspaces/bob")
	bob.Type("#password_input", password)
	// A last request of his old page may have joined the queue after his logout.
	// Her kernel can take longer than the threshold to reconnect, and that place would then cost her the seat.
	server.API("/default").Call(h.End(formerBob))
	alice.Await(`/\| (Idle|Unknown)/.test(document.body.innerText)`)
	alice.run()

	bob.Click("#login_submit")
	awaitFirstPlace(bob)
	var loggedOut int64
	awaitEntry(t, bob, labPage, func() {
		loggedOut = time.Now().UnixMilli()
		browser.Eval[bool](alice.Tab, `fetch("/logout").then((reply) => reply.ok)`)
	})
	logEntryDelay(t, bob, loggedOut)
}
