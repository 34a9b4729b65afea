package locks

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const staleHeading = "Your text was not saved"

func openEditor(server *h.Server, tab *browser.Tab, text string) *browser.Tab {
	tab.SetHeader(h.UserHeader, "alice")
	tab.Open(server.URL + editor)
	tab.Type("textarea", text)
	return tab
}

func expectNoFaults(t *testing.T, tab *browser.Tab) {
	t.Helper()
	if faults := tab.Faults(); len(faults) > 0 {
		t.Errorf("the page had the faults %q", faults)
	}
}

func TestSendAgainAfterAnothersSave(t *testing.T) {
	t.Parallel()
	server, _, app := startWiki(t, pathLock("presence off"))
	alice := openEditor(server, browser.Start(t).Person(), "hers")
	bobTakesOver(server)
	alice.Click("#save")
	alice.AwaitText("Nothing was sent")
	server.Expect(http.StatusSeeOther, save("bob", "his"))
	// Looking at his version in another tab does not make her text any newer.
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	alice.Click("[data-arcs-do=enter]")
	alice.AwaitText(staleHeading)
	alice.AwaitText("bob")
	alice.Record("stale")
	app.expectText(t, "his")

	alice.Click("[data-arcs-do=overwrite]")
	alice.AwaitText("A page.")
	app.expectText(t, "hers")
	expectNoFaults(t, alice)
}

func TestOverwritingWithNoScript(t *testing.T) {
	t.Parallel()
	server, _, app := startWiki(t, pathLock())
	alice := browser.Start(t).Person()
	browser.Call(alice, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	openEditor(server, alice, "hers")
	bobTakesOver(server)
	server.Expect(http.StatusSeeOther, save("bob", "his"))
	alice.Click("#save")
	alice.AwaitText("reload this page to send your text")
	alice.Click("[data-arcs-do=overwrite]")
	// A reload that came before the link's reply would cancel it.
	h.Eventually(t, "the browser has noted the choice", func() bool {
		cookies := browser.Call(alice, network.GetCookies, network.GetCookiesParams{}).Cookies
		return slices.ContainsFunc(cookies, func(c *network.Cookie) bool { return strings.HasPrefix(c.Name, "arcs_edit_o") })
	})
	alice.Do(chromedp.Reload())
	alice.Await(`location.pathname == "/page"`)
	app.expectText(t, "hers")
}

func TestOlderTabIsToldFirst(t *testing.T) {
	t.Parallel()
	server, _, app := startWiki(t, pathLock())
	older := openEditor(server, browser.Start(t).Person(), "older")
	newer := openEditor(server, older.Sibling(), "newer")
	// The page that a preview gives is the same editor, so its own preview does not make it stale.
	newer.Click("#preview")
	newer.Await(`document.querySelector("textarea").defaultValue == "newer" && document.readyState == "complete"`)
	newer.Click("#save")
	newer.AwaitText("A page.")
	openEditor(server, newer, "and more")

	browser.Call(older, page.BringToFront, struct{}{})
	older.Click("#save")
	older.AwaitText("another tab")
	app.expectText(t, "newer")
	browser.Call(newer, page.BringToFront, struct{}{})
	newer.Click("#save")
	newer.AwaitText("A page.")
	expectNoFaults(t, older)
}
