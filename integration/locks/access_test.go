package locks

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestOutsiderLearnsNothingAndDisplacesNobody(t *testing.T) {
	t.Parallel()
	// Alice is overdue at once, so that even a plain request could evict her.
	server, api, app := startWiki(t, pathLock("threshold 1ms"))
	outsider := h.Visit("outsider", editor)
	whileFree := server.Expect(http.StatusNotFound, outsider)
	h.ExpectHolders(t, api.Info(), lock)

	server.Expect(http.StatusOK, h.Visit("alice", editor))
	for _, request := range []h.Request{outsider, save("outsider", "theirs")} {
		if got := server.Expect(http.StatusNotFound, request); got.Body != whileFree.Body {
			t.Errorf("got %v, want the app's %v", got, whileFree)
		}
	}
	for _, action := range []string{"status", "wait", "takeover"} {
		if got := server.Expect(http.StatusNotFound, h.Action(action, outsider)); strings.Contains(got.Body, "alice") {
			t.Errorf("%s: got %v", action, got)
		}
	}
	h.ExpectHolders(t, api.Info(), lock, "alice")
	if got := app.requestsOf("outsider"); !slices.Equal(slices.Compact(got), []string{"GET " + editor}) {
		t.Errorf("the app got %q", got)
	}
}

func TestOutsiderWhomTheAppRedirectsKeepsNoLock(t *testing.T) {
	t.Parallel()
	server, _, _ := startWiki(t, pathLock())
	server.Expect(http.StatusFound, h.Visit("guest", editor))
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	server.Expect(http.StatusFound, h.Visit("guest", editor))
}

// The app shows its editor to the reader, which would also entitle that page to take the lock over later.
func TestMayOpenGuardsAFreeLock(t *testing.T) {
	t.Parallel()
	server, _, _ := startWiki(t, pathLock("may_open /may-write"))
	server.Expect(http.StatusForbidden, h.Visit("reader", editor))
	server.Expect(http.StatusOK, h.Visit("alice", editor))
}

func TestAppThatRefusesWithStatus200(t *testing.T) {
	t.Parallel()
	server, api, _ := startWiki(t, pathLock("may_open /edit/{path.1}", "denied `<h1>Permission denied`"))
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	for _, request := range []h.Request{h.Visit("unwelcome", editor), save("unwelcome", "theirs")} {
		h.ExpectMention(t, server.Expect(http.StatusOK, request).Body, "Permission denied")
	}
	server.Expect(http.StatusForbidden, h.Action("takeover", h.Visit("unwelcome", editor)))
	h.ExpectHolders(t, api.Info(), lock, "alice")

	// The save of someone who has lost access meanwhile makes nobody stale.
	bobTakesOver(server)
	server.Expect(http.StatusOK, save("bob", "his").With("Cookie", "session=revoked"))
	server.Expect(http.StatusOK, h.Action("takeover", h.Visit("alice", editor)))
	server.Expect(http.StatusSeeOther, save("alice", "hers"))
}

func TestRefusedTextIsShownAtALockWithNoRelease(t *testing.T) {
	t.Parallel()
	server, _, _ := startWiki(t, "@edit path /edit/* /save/*\n"+h.RefusingGate("@edit doc:{path.1} 1", "takeover"))
	server.Expect(http.StatusOK, h.Visit("alice", editor))
	bobTakesOver(server)
	h.ExpectMention(t, server.Expect(h.Full, post("alice", "/save/plan", "text", "an hour of work")).Body, "an hour of work")
}

func TestFormNamesTheDocument(t *testing.T) {
	t.Parallel()
	for mayOpen, asked := range map[string]string{
		"": "GET /wiki.php?id=Team%3BPlan%26x", "may_open /wiki.php?do=edit&id={arcs.form.id}": "GET /wiki.php?do=edit&id=Team%3BPlan%26x",
	} {
		server, api, app := startWiki(t, formLock(mayOpen))
		server.Expect(http.StatusOK, post("alice", "/wiki.php", "do", "edit", "id", ":team:plan&x"))
		h.ExpectHolders(t, api.Info(), "doc:team:plan&x", "alice")
		h.ExpectMention(t, server.Expect(h.Full, post("bob", "/wiki.php?id=other", "do", "save", "id", "Team;Plan&x", "text", "his")).Body, "alice", "takeover")
		// This is what the page asks, and it must not have the app asked to save.
		server.Expect(http.StatusOK, h.Action("takeover", h.Visit("bob", "/wiki.php?arcs_method=POST&do=save&id=Team%3BPlan%26x")).With("Arcs-Resource", "doc:team:plan&x"))
		if got := app.requestsOf("bob"); !slices.Equal(got, []string{asked, asked}) {
			t.Errorf("the app got %q, want %q twice", got, asked)
		}
		server.Expect(http.StatusNotFound, post("outsider", "/wiki.php", "do", "edit", "id", "team:plan&x"))
		server.Expect(http.StatusBadRequest, post("alice", "/wiki.php", "do", "save", "id", "other", "id", "team:plan&x"))
	}
}

func TestMistakesInALock(t *testing.T) {
	t.Parallel()
	server := h.New(t, h.Site(""))
	for gate, want := range map[string]string{
		h.Gate("doc:{path.1} 1", "rename ( x"):             "does not compile",
		h.Gate("doc:{path.1} 1", "rename x"):               "its replacement",
		h.Gate("doc:{path.1} 1", "may_open edit"):          "starts with /",
		h.Gate("doc:{path.1} 1", "denied No"):              "add a may_open line",
		h.Gate("doc:{path.1} 1", "may_open /", "denied ("): "does not compile",
		h.Gate("seats 20", "may_open /edit"):               "is for a lock",
		h.Gate("seats 20", "nobody guest"):                 "has no whoami",
	} {
		h.ExpectError(t, server.Validate(h.Site(gate)), want)
	}
}
