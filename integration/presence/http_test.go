package presence

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestOnlyPagesGetTheScript(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 2")+lock())
	page := s.Expect(h.Admitted, navigation("alice", "/edit/a"))
	if strings.Count(page.Body, "<script") != 1 || page.Header.Get("Set-Cookie") != "" || s.Send(navigation("bob", "/home")).Body != s.Send(navigation("alice", "/home")).Body {
		t.Fatalf("the page must have one script, and nothing about its user: %v %s", page.Header, page.Body)
	}
	if fragment := s.Expect(h.Admitted, as("alice", "/edit/a").With("Accept", "text/html")); fragment.Body != editor {
		t.Fatalf("a fetch got %s", fragment.Body)
	}
	if refusal := s.Expect(h.Full, navigation("bob", "/edit/a")); strings.Contains(refusal.Body, "<script async") {
		t.Fatal("the waiting page has the script")
	}
	_, source, _ := strings.Cut(page.Body, `src="`)
	source, _, _ = strings.Cut(source, `"`)
	h.ExpectMention(t, s.Expect(http.StatusOK, h.Request{Path: source}).Header.Get("Cache-Control"), "immutable")

	off := startSite(t, gate("seats 2", "presence off"))
	if page := off.Expect(h.Admitted, navigation("alice", "/")); page.Body != editor {
		t.Fatalf("under presence off, got %s", page.Body)
	}
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	server := h.New(t, "")
	h.ExpectError(t, server.Validate(h.Site(gate("seats 1", "presence on"))), "write off")
	h.ExpectError(t, server.Validate(h.Site(gate("seats 1", "activity keys"))), "traffic or input")
	h.ExpectError(t, server.Validate(h.Site(gate("seats 1", "presence off", "activity input"))), "keep one")
}

func TestAPrefetchTakesNothing(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock())
	guess := func(user string) h.Request {
		return navigation(user, "/edit/a").With("Sec-Purpose", "prefetch;prerender")
	}
	s.Expect(h.Full, guess("alice"))
	s.expectHolders("doc:a")
	s.Expect(h.Admitted, navigation("alice", "/edit/a"))
	s.Expect(h.Admitted, guess("alice"))
	h.ExpectStanding(t, s.Expect(h.Full, h.AsJSON(guess("bob"))), "full", 0)
}

// script sends what the script in one page would.
type script struct {
	*site
	cookies, ticket string
}

func (s *site) greet(user, path string) script {
	s.t.Helper()
	reply := s.Expect(http.StatusOK, as(user, "/arcs-presence?arcs_presence=1&arcs_action=hello&arcs_page=1&arcs_tab=1&arcs_url="+path))
	var greeting struct{ Seats []struct{ Ticket string } }
	h.Check(s.t, json.Unmarshal([]byte(reply.Body), &greeting))
	if len(greeting.Seats) == 0 {
		return script{}
	}
	cookies := "user=" + user
	for _, line := range reply.Header["Set-Cookie"] {
		key, _, _ := strings.Cut(line, ";")
		cookies += "; " + key
	}
	return script{s, cookies, greeting.Seats[len(greeting.Seats)-1].Ticket}
}

func (p script) request(path string) h.Request {
	return h.Request{Path: path}.With("Cookie", p.cookies)
}

func (p script) report(action string) h.Reply {
	return p.Send(p.request("/arcs-presence?arcs_presence=1&arcs_page=1&arcs_tab=1&" + url.Values{"arcs_action": {action}, "arcs_ticket": {p.ticket}}.Encode()))
}

func TestATicketIsForOneBrowser(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 2", "logout /logout"))
	s.Expect(h.Admitted, as("alice", "/"))
	alice, bob := s.greet("alice", "/"), s.greet("bob", "/")
	bob.ticket = alice.ticket
	if reply := bob.report("release"); reply.Status != http.StatusGone {
		t.Fatalf("got %v", reply)
	}
	s.Kill()
	s.Start()
	h.ExpectStanding(t, alice.report("input"), "holding", 0)
	h.ExpectMention(t, s.Send(alice.request("/logout")).Header.Get("Set-Cookie"), "arcs_page_", "Max-Age=0")
	h.ExpectStanding(t, alice.report("input"), "free", 0)
	s.expectHolders("seats")
}

func TestThePanelTellsOfAPauseAndABan(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	alice := s.greet("alice", "/")
	operate := func(args ...string) {
		_, err := s.Run(append(append([]string{"arcs"}, args...), "--address", s.AdminAddr)...)
		h.Check(t, err)
	}
	operate("pause", "seats", "--message", "Back at noon")
	h.ExpectMention(t, alice.report("enter").Body, `"text":"Back at noon"`)
	operate("ban", "alice")
	h.ExpectMention(t, alice.report("input").Body, `"state":"banned"`, `"panel"`)
}

func TestOnlyAnEditorGetsTheTicketOfALock(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock("takeover"))
	s.Expect(h.Admitted, as("alice", "/edit/a"))
	if s.greet("bob", "/edit/a").ticket != "" || s.greet("alice", "/edit/a").ticket == "" {
		t.Fatal("only alice must get a ticket")
	}
	// Having had the lock does not show that the app lets someone edit.
	s.app.HandleFunc("/edit/b", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	s.Expect(http.StatusBadRequest, navigation("carol", "/edit/b"))
	carol := s.greet("carol", "/edit/b")
	s.release("carol", "/edit/b")
	s.Send(as("alice", "/edit/b"))
	h.ExpectStanding(t, carol.report("takeover"), "full", 0)
}

func TestEachNewcomerCostsOneForgottenTabItsSeat(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 3", "threshold 1s"))
	for _, user := range []string{"a", "b", "c"} {
		s.Expect(h.Admitted, as(user, "/"))
		time.Sleep(100 * time.Millisecond)
	}
	time.Sleep(time.Second)
	s.Expect(h.Admitted, as("newcomer", "/"))
	forgotten := s.greet("a", "/")
	autosave := forgotten.request("/save")
	autosave.Method = http.MethodPut
	h.ExpectStanding(t, s.Expect(http.StatusServiceUnavailable, h.AsJSON(autosave)), "full", 0)
	s.Expect(h.Full, as("a", "/socket").With("Sec-WebSocket-Version", "13"))
	s.Expect(h.Full, as("a", "/events").With("Accept", "text/event-stream"))
	s.expectHolders("seats", "b", "c", "newcomer")
	forgotten.cookies += "; arcs_input=1"
	s.Expect(h.Admitted, forgotten.request("/"))
}

func TestATicketDoesNotLetAnOutsiderCompeteForALock(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock("show_holders", "threshold 1s"))
	s.app.HandleFunc("/edit/a", func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Cookie"), "carol") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	s.Expect(http.StatusBadRequest, navigation("carol", "/edit/a"))
	carol := s.greet("carol", "/edit/a")
	s.release("carol", "/edit/a")
	s.Expect(http.StatusOK, as("alice", "/edit/a"))
	h.Eventually(t, "alice's lock is overdue", func() bool {
		return h.ReadStanding(t, s.Send(h.Action("status", as("bob", "/edit/a")))).State == "free"
	})
	h.ExpectStanding(t, carol.report("enter"), "full", 0)
	s.expectHolders("doc:a", "alice")
	s.Expect(http.StatusOK, as("alice", "/edit/a"))
	h.ExpectStanding(t, carol.report("wait"), "full", 0)
	s.release("alice", "/edit/a")
	h.ExpectStanding(t, carol.report("enter"), "full", 0)
}

func TestATicketFollowsTheAppsPermissions(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 5")+lock("show_holders", "takeover"))
	var revoked atomic.Bool
	s.app.HandleFunc("/edit/a", func(w http.ResponseWriter, r *http.Request) {
		if revoked.Load() && strings.Contains(r.Header.Get("Cookie"), "carol") {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	s.Expect(http.StatusOK, navigation("carol", "/edit/a"))
	carol := s.greet("carol", "/edit/a")
	aliceTakesOver := func() {
		s.Expect(http.StatusOK, h.Action("takeover", as("alice", "/edit/a")).With("Arcs-Resource", "doc:a"))
	}
	aliceTakesOver()
	// A restart leaves the gate with no recent answer of the app's.
	s.Kill()
	s.Start()
	h.ExpectMention(t, carol.report("status").Body, "alice")
	h.ExpectStanding(t, carol.report("takeover"), "holding", 0)

	aliceTakesOver()
	revoked.Store(true)
	for _, action := range []string{"takeover", "status", "enter"} {
		if got := carol.report(action); got.Status != http.StatusOK || strings.Contains(got.Body, "alice") || strings.Contains(got.Body, `"holding"`) {
			t.Errorf("%s: got %.300s", action, got.Body)
		}
	}
	s.expectHolders("doc:a", "alice")
}

// A browser opens one socket at a time to a server, so a held handshake would block those of the user's other documents.
func TestALockRefusesASocketAtOnce(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock("takeover"))
	s.Expect(h.Admitted, navigation("alice", "/edit/a"))
	alice := s.greet("alice", "/edit/a")
	s.Expect(http.StatusOK, h.Action("takeover", as("bob", "/edit/a")))
	s.Expect(http.StatusServiceUnavailable, alice.request("/edit/a/socket").With("Sec-WebSocket-Version", "13"))
}

func TestAPageWithNoTicketGivesUpOnlyItsOwnLock(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock())
	abandon := func(cookies, path string) {
		t.Helper()
		s.Expect(http.StatusOK, h.Request{Path: "/arcs-presence?arcs_presence=1&arcs_action=abandon&arcs_page=7&arcs_url=" + path}.With("Cookie", cookies))
	}
	kept := []string{"/edit/open-twice", "/edit/forged", "/edit/other-user"}
	for _, path := range append(kept, "/edit/left") {
		s.Expect(h.Admitted, as("alice", path))
	}
	s.greet("alice", "/edit/open-twice")
	abandon("user=alice; arcs_left_7=1", "/edit/open-twice")
	// An image in a comment can send this while alice types, or just after another of her pages has gone.
	abandon("user=alice; arcs_input=1; arcs_left_8=1", "/edit/forged")
	abandon("user=carol; arcs_left_7=1", "/edit/other-user")
	abandon("user=alice; arcs_input=1; arcs_left_7=1", "/edit/left")
	h.Eventually(t, "bob gets the lock that was left", func() bool { return s.Send(as("bob", "/edit/left")).Status == h.Admitted })
	for _, path := range kept {
		s.Expect(h.Full, as("bob", path))
	}
}
