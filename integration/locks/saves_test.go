package locks

import (
	"net/http"
	"strings"
	"testing"

	gateeditor "github.com/caddy-arcs/caddy-arcs/caddymodule/gate/editor"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestStaleSaveIsRefused(t *testing.T) {
	t.Parallel()
	server, api, app := startWiki(t, pathLock("page_color 8a3b12"))
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	bobTakesOver(server)
	alices := save("alice", "<b>hers</b>")
	server.Expect(h.Full, alices)
	server.Expect(http.StatusSeeOther, save("bob", "his"))
	server.Kill()
	server.Start()

	stale := server.Expect(http.StatusConflict, alices)
	h.ExpectMention(t, stale.Body, "&lt;b&gt;hers", "<bdi>bob</bdi>", "#8a3b12", `href="/edit/plan" target="_blank"`)
	h.ExpectMention(t, server.Expect(http.StatusConflict, h.AsJSON(alices)).Body, `"state":"stale"`, `"by":"bob"`)
	if text := server.Expect(http.StatusConflict, alices.With("Accept", "*/*")).Body; len(text) > 100 || !strings.HasPrefix(text, "Not saved") {
		t.Errorf("got the text %q", text)
	}
	h.ExpectHolders(t, api.Info(), lock)
	app.expectText(t, "his")

	// The choice to overwrite covers only the save that she was told of.
	overwriting := alices.With("Arcs-Overwrite", stale.Header.Get("Arcs-Overwrite"))
	server.Expect(http.StatusSeeOther, save("newcomer", "a third"))
	stale = server.Expect(http.StatusConflict, overwriting)
	server.Expect(http.StatusSeeOther, alices.With("Arcs-Overwrite", stale.Header.Get("Arcs-Overwrite")))
	app.expectText(t, "<b>hers</b>")

	server.Expect(http.StatusConflict, save("bob", "his again"))
	server.Expect(http.StatusOK, h.Visit("bob", editor))
	server.Expect(http.StatusSeeOther, save("bob", "his again"))
}

func TestStaleSaveAfterIdlingNamesNobodyWithoutShowHolders(t *testing.T) {
	t.Parallel()
	server, _, _ := startWiki(t, h.RefusingGate("/edit/* doc:{path.1} 1", "threshold 200ms", "release method POST"))
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	h.Eventually(t, "bob gets the lock", func() bool { return server.Send(h.Visit("bob", editor)).Status == http.StatusOK })
	server.Expect(http.StatusSeeOther, save("bob", "his"))
	if page := server.Expect(http.StatusConflict, save("alice", "hers")).Body; strings.Contains(page, "bob") {
		t.Errorf("the page names him: %s", page)
	}
}

func TestLockStaysWhileTheEditorIsShownAgain(t *testing.T) {
	t.Parallel()
	server, api, _ := startWiki(t, pathLock())
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	bobTakesOver(server)
	server.Expect(http.StatusUnprocessableEntity, save("bob", "invalid"))
	// A save that the app rejected makes nobody stale.
	server.Expect(h.Full, save("alice", "hers"))
	server.Expect(http.StatusOK, post("bob", editor, "text", strings.Repeat("long enough to compress ", 100), "preview", ""))
	h.ExpectHolders(t, api.Info(), lock, "bob")
	server.Expect(http.StatusOK, post("bob", editor, "text", "his", "stay", ""))
	h.Eventually(t, "a page that says Saved frees the lock", func() bool { return len(api.Info().Holders(lock)) == 0 })
}

func TestPreviewOfOldTextIsNoOpening(t *testing.T) {
	t.Parallel()
	server, _, _ := startWiki(t, formLock())
	edit := func(user string) h.Request { return post(user, "/wiki.php", "do", "edit", "id", "plan") }
	saveAs := func(user string) h.Request { return post(user, "/wiki.php", "do", "save", "id", "plan", "text", user) }
	server.Expect(http.StatusOK, edit("alice"))
	server.Expect(http.StatusOK, h.Action("takeover", h.Visit("bob", "/wiki.php?arcs_method=POST&do=edit&id=plan")).With("Arcs-Resource", lock))
	server.Expect(http.StatusSeeOther, saveAs("bob"))
	server.Expect(http.StatusOK, post("alice", "/wiki.php", "do", "edit", "id", "plan", "text", "old", "preview", ""))
	server.Expect(http.StatusConflict, saveAs("alice"))
	server.Expect(http.StatusOK, edit("alice"))
	server.Expect(http.StatusSeeOther, saveAs("alice"))
}

func TestEditorIsNotMadeStaleByItsOwnAutosave(t *testing.T) {
	t.Parallel()
	server, _, app := startWiki(t, pathLock())
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	byScript := func(text string) h.Request {
		return save("alice", text).With("Accept", "*/*").With("Sec-Fetch-Mode", "cors")
	}
	// The page's cookie lasts only a few seconds after input, so a save on a timer lacks it.
	server.Expect(http.StatusSeeOther, byScript("on a timer"))
	server.Expect(http.StatusSeeOther, byScript("by a click").With("Cookie", gateeditor.PageCookie(lock, gateeditor.NewPage(0))))
	app.expectText(t, "by a click")
}

func TestPoolChecksNoSave(t *testing.T) {
	t.Parallel()
	server, _, _ := startWiki(t, h.Gate("checkout 2", "release method POST"))
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	server.Expect(http.StatusSeeOther, save("bob", "his"))
	server.Expect(http.StatusSeeOther, save("alice", "hers"))
}

func TestSaveThatIsSentToTheSignInPageIsNoSave(t *testing.T) {
	t.Parallel()
	plainLock := h.RefusingGate("/edit/* doc:{path.1} 1", "release method POST")
	for gate, outsiders := range map[string][]string{pathLock(): {"guest", "stranger"}, plainLock: {"guest"}} {
		server, api, _ := startWiki(t, gate)
		for _, outsider := range outsiders {
			server.Expect(http.StatusOK, h.Visit("alice", editor))
			server.Expect(http.StatusOK, h.Action("release", h.Visit("alice", editor)))
			server.Expect(http.StatusFound, save(outsider, "theirs"))
			server.Expect(http.StatusSeeOther, save("alice", "hers"))
		}

		// An editor who has to sign in again keeps the lock.
		server.Expect(http.StatusOK, h.Visit("bob", editor))
		server.Expect(http.StatusFound, save("bob", "his").With("Cookie", "session=expired"))
		h.ExpectHolders(t, api.Info(), lock, "bob")

		// A real save may lead to a page with such a name.
		server.Expect(http.StatusSeeOther, post("bob", editor, "text", "his", "then", "/login"))
		server.Expect(http.StatusConflict, save("alice", "hers"))
	}
}

// The form's URL leads to the document, both after a save and for a GET.
func TestDocumentThatIsNamedLikeTheSignInPageIsSaved(t *testing.T) {
	t.Parallel()
	server, _, _ := startWiki(t, "@edit path /edit/* /store/*\n"+h.RefusingGate("@edit doc:{path.1} 1", "release method POST"))
	server.Expect(http.StatusOK, h.Visit("alice", "/edit/session"))
	server.Expect(http.StatusOK, h.Action("release", h.Visit("alice", "/edit/session")))
	server.Expect(http.StatusOK, h.Visit("bob", "/edit/session"))
	server.Expect(http.StatusSeeOther, post("bob", "/store/session", "text", "his"))
	server.Expect(http.StatusOK, h.Action("release", h.Visit("bob", "/edit/session")))
	server.Expect(http.StatusConflict, post("alice", "/store/session", "text", "hers"))
}

func TestStalePageLinksToAnEditorThatOpens(t *testing.T) {
	t.Parallel()
	server, _, _ := startWiki(t, "@edit path /edit/* /save/*\n"+h.RefusingGate("@edit doc:{path.1} 1", "release method POST"))
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	server.Expect(http.StatusOK, h.Action("release", h.Visit("alice", editor)))
	server.Expect(http.StatusSeeOther, save("bob", "his"))
	alices := post("alice", "/save/plan", "text", "hers")
	h.ExpectMention(t, server.Expect(http.StatusConflict, alices.With("Referer", server.URL+editor)).Body, `href="/edit/plan" target="_blank"`)
	for _, referer := range []string{"", server.URL + "/", server.URL + "/save/plan", "http://other.test" + editor} {
		if page := server.Expect(http.StatusConflict, alices.With("Referer", referer)).Body; strings.Contains(page, `target="_blank"`) {
			t.Errorf("from %q, the page has a link that shows no text", referer)
		}
	}
}
