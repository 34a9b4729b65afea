package site

import (
	"net/http"
	"sync"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestClientCannotNameItselfBehindForwardAuth(t *testing.T) {
	t.Parallel()
	// It lets everyone through, and names only those who have a session.
	authenticator := h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if session, err := r.Cookie("session"); err == nil {
			w.Header().Set(h.UserHeader, session.Value)
		}
	}))
	const threshold = 4 * time.Second
	server, api := h.StartSite(t, "forward_auth "+authenticator+" {\nuri /\ncopy_headers X-User\n}\n"+
		h.RefusingGate("seats 1", "threshold "+threshold.String())+"respond ok")
	server.Expect(h.Admitted, h.Request{Path: "/", Header: h.Header{"Cookie": "session=alice"}})

	// From the second half of the threshold, a request is recorded before it passes.
	time.Sleep(threshold * 6 / 10)
	before := api.Info()
	server.Expect(http.StatusForbidden, h.Visit("alice", "/"))
	h.ExpectUnchanged(t, api, before)
	h.ExpectHolders(t, api.Info(), "seats", "alice")
}

func TestGateAheadOfTheLogin(t *testing.T) {
	t.Parallel()
	config := h.Site("arcs_gate seats 1\nhandle {\n" + h.BasicAuth(t, "alice") + "respond ok\n}")
	h.ExpectError(t, h.New(t, config).Validate(config), "no login runs before it", "in the same block")
}

func TestMisspeltIdentityRefusesEveryone(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.BasicAuth(t, "alice", "bob")+"arcs_gate seats 5 {\nuser {http.auth.usr.id}\n}\nrespond ok")
	server.Expect(http.StatusForbidden, h.SignedIn("alice"))
	server.Expect(http.StatusForbidden, h.SignedIn("bob"))
	server.AwaitLog("arcs", "http.auth.usr.id")
	h.ExpectRows(t, api.Info())
}

func TestLetterCaseOfNames(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("/exact exact 2")+h.RefusingGate("/folded Folded 2", "fold_case")+"respond ok")
	for _, path := range []string{"/exact", "/folded"} {
		server.Expect(h.Admitted, h.Visit("Smith", path))
		server.Expect(h.Admitted, h.Visit("smith", path))
	}
	h.ExpectHolders(t, api.Info(), "exact", "Smith", "smith")
	h.ExpectHolders(t, api.Info(), "folded", "smith")
}

func TestOneUserWithManyTabs(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 1")+"respond ok")
	var tabs sync.WaitGroup
	for _, cookie := range []string{"id=old", "id=old", "id=old", "id=old", "id=old", ""} {
		tabs.Go(func() {
			visit := h.Visit("alice", "/")
			visit.Header["Cookie"] = cookie
			if reply, err := server.TrySend(visit); err != nil || reply.Status != h.Admitted {
				t.Errorf("got %v (error: %v)", reply, err)
			}
		})
	}
	tabs.Wait()
	h.ExpectHolders(t, api.Info(), "seats", "alice")
}
