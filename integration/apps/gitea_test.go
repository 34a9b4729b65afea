//go:build ci && !race

package apps

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// withoutScript is a swap that leaves Gitea's pages as they are. A test can then click where the script would show its panel.
var withoutScript = []string{`header_down Cache-Control ",? *no-transform" ""`, ""}

func startGitea(t *testing.T, seats string, swaps ...string) (*h.Server, *browser.Browser) {
	t.Helper()
	gitea := findApp(t, "start-gitea.sh")
	chromium := browser.Start(t)
	server := startRecipe(t, "gitea.md", append([]string{"127.0.0.1:3000", gitea.address(), "seats 20", "seats " + seats}, swaps...)...)
	gitea.start("/api/healthz", "ROOT_URL="+server.URL+"/")
	return server, chromium
}

func signInToGitea(server *h.Server, chromium *browser.Browser, user string) *browser.Tab {
	tab := newPerson(chromium)
	tab.Open(server.URL + "/user/login")
	tab.Type("#user_name", user)
	tab.Type("#password", password+"\r")
	tab.Await(`location.pathname == "/" && document.readyState == "complete"`)
	return tab
}

func giteaCall(user, method, path, body string) h.Request {
	return h.Request{Method: method, Path: "/api/v1" + path, Body: body, Header: h.Header{
		"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password)),
		"Content-Type":  "application/json",
	}}
}

func TestGiteaQueue(t *testing.T) {
	t.Parallel()
	server, chromium := startGitea(t, "1", withoutScript...)
	alice := signInToGitea(server, chromium, "alice")
	expectHolders(t, server, "seats", "alice")
	bob := signInToGitea(server, chromium, "bob")
	awaitFirstPlace(bob)
	if reply := server.Expect(http.StatusTooManyRequests, giteaCall("carol", http.MethodGet, "/user/repos", "")); reply.Header.Get("Arcs-Position") != "2" {
		t.Errorf("a program with a password: got %v", reply)
	}

	var loggedOut int64
	awaitEntry(t, bob, ".dashboard", func() {
		alice.Click("#navbar .dropdown:has([data-url='/user/logout'])")
		loggedOut = time.Now().UnixMilli()
		alice.Click("[data-url='/user/logout']")
	})
	logEntryDelay(t, bob, loggedOut)
	alice.AwaitText("Sign In")
	expectHolders(t, server, "seats", "bob")

	// Someone who has lost the seat can still sign out from the page that is open.
	server.API("/default").Expect(1, h.End("bob"))
	bob.Click("#navbar .dropdown:has([data-url='/user/logout'])")
	bob.Click("[data-url='/user/logout']")
	bob.AwaitText("Sign In")
}

func TestGiteaEditLock(t *testing.T) {
	t.Parallel()
	const (
		editor = "/alice/notes/_edit/main/README.md"
		lock   = "file:alice/notes:main/readme.md"
		draft  = "UnsavedThoughts"
	)
	server, chromium := startGitea(t, "20", withoutScript...)
	server.Expect(http.StatusCreated, giteaCall("alice", http.MethodPost, "/user/repos", `{"name": "notes", "auto_init": true, "readme": "Default"}`))
	server.Expect(http.StatusNoContent, giteaCall("alice", http.MethodPut, "/repos/alice/notes/collaborators/bob", `{"permission": "write"}`))
	saved := func() bool {
		return strings.Contains(server.Expect(http.StatusOK, giteaCall("alice", http.MethodGet, "/repos/alice/notes/raw/README.md", "")).Body, draft)
	}
	server.Expect(http.StatusSeeOther, h.Request{Path: editor})

	alice, bob := signInToGitea(server, chromium, "alice"), signInToGitea(server, chromium, "bob")
	alice.Open(server.URL + editor)
	alice.Click(".monaco-editor .view-lines")
	typeKeys(alice, draft)
	alice.AwaitText(draft)

	bob.Open(server.URL + "/Alice/NOTES/_edit/main/README.md")
	bob.AwaitText("This is locked")
	bob.AwaitText("alice")
	expectHolders(t, server, lock, "alice")
	bob.Click("[data-arcs-do=takeover]")
	bob.Await(`document.querySelector(".monaco-editor")`)
	expectHolders(t, server, lock, "bob")

	alice.Click("#commit-button")
	alice.AwaitText("in use by bob")
	alice.AwaitText(draft)
	if saved() {
		t.Fatal("the refused commit reached Gitea")
	}

	// Once the lock is free, the same button saves the same text, and frees it again.
	server.API("/default").Call(h.Release("bob", lock))
	alice.Click("#commit-button")
	alice.Await(`location.pathname.includes("/src/")`)
	if !saved() {
		t.Fatal("the text was lost")
	}
	h.Eventually(t, "the commit frees the lock", func() bool { return len(holders(server, lock)) == 0 })
	expectHolders(t, server, "seats", "alice", "bob")

	// Bob's editor is still open, with the text from before her commit.
	bob.Click(".monaco-editor .view-lines")
	typeKeys(bob, "Outdated")
	bob.Click("#commit-button")
	bob.AwaitText("Not saved. Copy your text and reload: alice saved a newer version")
	bob.AwaitText("Outdated")
	if !saved() {
		t.Fatal("her text was overwritten")
	}

	alice.Open(server.URL + editor)
	bob = bob.Sibling()
	bob.Open(server.URL + "/alice/notes/_delete/main/README.md")
	bob.AwaitText("This is locked")

	server.Expect(http.StatusCreated, giteaCall("alice", http.MethodPost, "/repos/alice/notes/wiki/new", `{"title": "Team plan", "content_base64": "SGk="}`))
	alice.Open(server.URL + "/alice/notes/wiki/Team-plan?action=_edit")
	bob.Open(server.URL + "/alice/notes/wiki/Team%20plan?action=_edit")
	bob.AwaitText("This is locked")
	alice.Click(".wiki form .primary.button")
	alice.Await(`!location.search`)
	bob.Await(`document.querySelector(".wiki form")`)
}

func TestGiteaPermissions(t *testing.T) {
	t.Parallel()
	const (
		editor = "/alice/diary/_edit/main/README.md"
		lock   = "file:alice/diary:main/readme.md"
	)
	server, chromium := startGitea(t, "20")
	server.Expect(http.StatusCreated, giteaCall("alice", http.MethodPost, "/user/repos", `{"name": "diary", "private": true, "auto_init": true, "readme": "Default"}`))
	server.Expect(http.StatusNoContent, giteaCall("alice", http.MethodPut, "/repos/alice/diary/collaborators/bob", `{"permission": "read"}`))
	alice, bob, carol := signInToGitea(server, chromium, "alice"), signInToGitea(server, chromium, "bob"), signInToGitea(server, chromium, "carol")

	carol.Open(server.URL + editor)
	expectHolders(t, server, lock)
	bob.Open(server.URL + editor)
	bob.AwaitText("Fork")
	alice.Open(server.URL + editor)
	alice.AwaitText("bob")
	awaitFirstReport(bob)
	bob.Quit()
	alice.Await(`document.querySelector(".monaco-editor")`)

	carol.Open(server.URL + editor)
	carol.AwaitText("404")
	takeover := `fetch(location.href, {headers: {"Arcs-Action": "takeover", "Arcs-Resource": "` + lock + `"}}).then(async (r) => r.status + await r.text())`
	if got := browser.Eval[string](carol, takeover); !strings.HasPrefix(got, "404") || strings.Contains(got+carol.Text(), "alice") {
		t.Errorf("an outsider's takeover got %s, on the page %s", got, carol.Text())
	}
	expectHolders(t, server, lock, "alice")

	for scopes, want := range map[string]int{`"write:repository"`: http.StatusUnauthorized, `"write:repository", "read:user"`: http.StatusOK} {
		var token struct{ SHA1 string }
		made := server.Expect(http.StatusCreated, giteaCall("alice", http.MethodPost, "/users/alice/tokens", fmt.Sprintf(`{"name": "t%d", "scopes": [%s]}`, want, scopes)))
		h.Check(t, json.Unmarshal([]byte(made.Body), &token))
		server.Expect(want, h.Request{Path: "/api/v1/repos/alice/diary", Header: h.Header{"Authorization": "token " + token.SHA1}})
		server.Expect(http.StatusUnauthorized, h.Request{Path: "/api/v1/repos/alice/diary?token=" + token.SHA1})
	}
}
