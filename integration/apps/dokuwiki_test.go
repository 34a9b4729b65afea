//go:build ci && !race

package apps

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	wikiPage  = "/doku.php?id=team:plan"
	wikiLock  = "page:team:plan"
	wikiText  = "#wiki__text"
	sectionUI = "form.btn_secedit button"
)

// startDokuWiki serves a page with two sections.
func startDokuWiki(t *testing.T) (server *h.Server, expectPage func(words ...string)) {
	t.Helper()
	wiki := findApp(t, "start-dokuwiki.sh")
	wiki.environment = filepath.Join(wiki.environment, "dokuwiki")
	if _, err := os.Stat(wiki.environment); err != nil {
		h.Missing(t, "DokuWiki", "unpack Debian's packages into "+wiki.environment+", as .ci/run does")
	}
	server = startRecipe(t, "dokuwiki.md", "127.0.0.1:8080", wiki.address())
	wiki.start("/doku.php")
	page := filepath.Join(wiki.dir, "data", "pages", "team", "plan.txt")
	h.Check(t, os.MkdirAll(filepath.Dir(page), 0o755))
	for file, text := range map[string]string{
		page: "====== Goals ======\n\nNone yet.\n\n====== Dates ======\n\nSoon.\n",
		filepath.Join(wiki.dir, "wiki", "conf", "local.protected.php"): "<?php $conf['locktime'] = 0;",
		filepath.Join(wiki.dir, "wiki", "conf", "acl.auth.php"):        "* @ALL 1\n* @user 8\nteam:plan carol 0\n",
	} {
		h.Check(t, os.WriteFile(file, []byte(text), 0o644))
	}
	return server, func(words ...string) {
		t.Helper()
		text, err := os.ReadFile(page)
		h.Check(t, err)
		h.ExpectMention(t, string(text), words...)
	}
}

func signInToDokuWiki(server *h.Server, chromium *browser.Browser, user string) *browser.Tab {
	tab := newPerson(chromium)
	tab.Open(server.URL + wikiPage + "&do=login")
	tab.Type("[name=u]", user)
	tab.Type("[name=p]", password+"\r")
	tab.Await(`document.querySelector("li.user") && document.readyState == "complete"`)
	return tab
}

func awaitWikiPage(tab *browser.Tab) {
	tab.Await(`document.querySelector("` + sectionUI + `") && !document.querySelector("` + wikiText + `") && document.readyState == "complete"`)
}

func TestDokuWiki(t *testing.T) {
	t.Parallel()
	chromium := browser.Start(t)
	server, expectPage := startDokuWiki(t)
	server.Expect(http.StatusOK, h.Request{Path: wikiPage + "&do=edit"})
	alice, bob := signInToDokuWiki(server, chromium, "alice"), signInToDokuWiki(server, chromium, "bob")
	expectHolders(t, server, "seats", "alice", "bob")

	// A section's Edit button takes the lock, and a preview keeps it.
	alice.Click(sectionUI)
	alice.Type(wikiText, "Hers.")
	alice.Click("#edbtn__preview")
	alice.Await(`document.querySelector(".preview") && document.readyState == "complete"`)
	expectHolders(t, server, wikiLock, "alice")
	for _, name := range []string{"Team:Plan", "team;plan", ":team:plan", "team:_plan%20"} {
		got := server.Expect(h.Full, h.Request{Path: "/doku.php?do=edit&id=" + name, Header: h.BasicCredentials("bob", password)})
		h.ExpectMention(t, got.Body, "alice")
	}

	outsider := h.Request{Path: wikiPage + "&do=edit", Header: h.BasicCredentials("carol", password)}
	if got := server.Send(outsider); !strings.Contains(got.Body, "Permission Denied") || strings.Contains(got.Body, "alice") {
		t.Fatalf("someone who may not read the page got %d: %.200s", got.Status, got.Body)
	}
	server.Expect(http.StatusForbidden, h.Action("takeover", outsider).With("Arcs-Resource", wikiLock))

	// The page of a locked section has no body to send, and takes over all the same.
	bob.Click(sectionUI)
	bob.AwaitText("alice")
	bob.Click("[data-arcs-do=takeover]")
	bob.Click("[data-arcs-do=enter]")
	bob.Type(wikiText, "His.")
	bob.Click("#edbtn__save")
	awaitWikiPage(bob)
	expectHolders(t, server, wikiLock)

	browser.Eval[bool](alice, `document.querySelector("#edbtn__save").click(), true`)
	alice.AwaitText("Your text was not saved")
	alice.Await(`[...document.querySelectorAll("textarea")].some((field) => field.value.includes("Hers."))`)
	expectPage("His.", "Soon.")

	// Her next section edit has his text. Cancel then passes the lock on.
	alice.Open(server.URL + wikiPage)
	alice.Click(sectionUI)
	alice.Type(wikiText, "Hers.")
	alice.Click("#edbtn__save")
	awaitWikiPage(alice)
	expectPage("His.", "Hers.", "Soon.")
	alice.Click(sectionUI)
	alice.Await(`document.querySelector("` + wikiText + `") && document.readyState == "complete"`)
	bob.Open(server.URL + wikiPage + "&do=edit")
	bob.AwaitText("alice")
	awaitFirstReport(alice)
	alice.Click("[name='do[cancel]']")
	bob.Await(`document.querySelector("` + wikiText + `") && document.readyState == "complete"`)

	bob.Click("li.logout a")
	bob.AwaitText("Log In")
	expectHolders(t, server, "seats", "alice")
	expectHolders(t, server, wikiLock)
}
