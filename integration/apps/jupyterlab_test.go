//go:build ci && !race

package apps

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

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
	server := startRecipe(t, "jupyterlab.md", "127.0.0.1:8888", lab.address(), "seats 5", "seats 1", "30m", appThreshold.String())

	alice := &notebook{Tab: openLabLogin(chromium, server.URL+"/lab/tree/counter.ipynb")}
	expectHolders(t, server, "seats")
	alice.Click("#login_submit")
	alice.AwaitText("| Idle")
	alice.run()

	// The rival is a script with the token, which keeps the cookie that names it.
	cookie, _, _ := strings.Cut(server.Send(h.Request{Path: "/api/me?token=" + password}).Header.Get("Set-Cookie"), ";")
	alice.Click(".jp-Cell .cm-content")
	alice.Press(kb.End + " # ")
	typed := "# "
	contest{t, "jupyterlab", server, alice.Tab, h.Request{Path: "/api/status"}.With("Cookie", cookie)}.play(func() {
		alice.Press("7")
		typed += "7"
	})

	// Her text is still there, and the kernel still has her count.
	h.Eventually(t, "the kernel reconnects", func() bool {
		alice.Is(`document.querySelector(".jp-Dialog-footerButtons button").click()`)
		return alice.Is(`!document.querySelector(".jp-Dialog") && /\| (Idle|Unknown)/.test(document.body.innerText)`)
	})
	alice.AwaitText(typed)
	alice.run()

	bob := openLabLogin(chromium, server.URL+"/lab/workspaces/bob")
	alice.Press(kb.Escape)
	bob.Click("#login_submit")
	awaitFirstPlace(bob)
	var loggedOut int64
	awaitEntry(t, bob, labPage, func() {
		loggedOut = time.Now().UnixMilli()
		browser.Eval[bool](alice.Tab, `fetch("/logout").then((reply) => reply.ok)`)
	})
	logEntryDelay(t, bob, loggedOut)
}
