package gate

import (
	"net/http"
	"strconv"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/streams"
)

// statusApp answers with the status that the query asks for.
func statusApp(t *testing.T) string {
	t.Helper()
	return h.ProxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		if status, err := strconv.Atoi(r.URL.Query().Get("status")); err == nil {
			w.WriteHeader(status)
		}
	})
}

func TestTurnedAwayRequestKeepsNoNewSeat(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1")+h.Gate("doc 1")+`
		respond /banned 403
		error /raised 403
		route /login {
			`+h.BasicAuth(t, "nobody")+`
		}
		`+statusApp(t))
	for path, status := range map[string]int{
		"/banned": 403, "/raised": 403, "/login": 401, "/?status=401": 401, "/?status=403": 403,
	} {
		if reply := server.Send(h.Visit("mallory", path)); reply.Status != status || len(api.Info().Rows()) > 0 {
			t.Errorf("%s: got %v, and the leases %q", path, reply, api.Info().Rows())
			api.Call(h.End("mallory"))
		}
	}

	// Other errors are a part of using the app, and so is a holder's 403.
	server.Expect(http.StatusNotFound, h.Visit("alice", "/?status=404"))
	server.Expect(http.StatusForbidden, h.Visit("alice", "/banned"))
	server.Expect(http.StatusForbidden, h.Visit("alice", "/raised"))
	h.ExpectHolders(t, api.Info(), "seats", "alice")
	h.ExpectHolders(t, api.Info(), "doc", "alice")
}

func TestTurnedAwayWaiterKeepsNoSeat(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1")+statusApp(t))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.ExpectLine(t, server, "mallory", "bob")
	api.Expect(1, h.End("alice"))
	server.Expect(http.StatusForbidden, h.Visit("mallory", "/?status=403"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))

	// A seat that was queued for is the user's like any other, once it has been used.
	server.Expect(http.StatusForbidden, h.Visit("bob", "/?status=403"))
	h.ExpectHolders(t, api.Info(), "seats", "bob")
}

func TestAWaiterWhoIsAskedForAPasswordKeepsTheSeatToAnswer(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1")+"route /login {\n"+h.BasicAuth(t, "nobody")+"\n}\n"+statusApp(t))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.ExpectLine(t, server, "mallory", "bob", "carol")
	api.Expect(1, h.End("alice"))
	// This 401 names no way to sign in, so it is a plain refusal.
	server.Expect(http.StatusUnauthorized, h.Visit("mallory", "/?status=401"))
	server.Expect(http.StatusUnauthorized, h.Visit("bob", "/login"))
	server.Expect(http.StatusTooManyRequests, h.Visit("carol", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
}

func TestTurnedAwayRequestLeavesTheSeatToOneUnderWay(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	site := streams.StartSite(t, h.RefusingGate("seats 1")+"respond /banned 403\n"+app.Proxy())
	client := site.Clients[0]
	slow := app.Slow(client)
	site.Expect(http.StatusForbidden, h.Visit(client.User, "/banned"))
	slow.Finish()
	h.ExpectHolders(t, site.API.Info(), "seats", client.User)
}

func TestAbortedRequestKeepsNoNewSeat(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1")+h.Gate("doc 1")+"abort /ban\nrespond ok")
	abort := func(user string) {
		t.Helper()
		if reply, err := server.TrySend(h.Visit(user, "/ban")); err == nil {
			t.Fatalf("got %v, want no reply", reply)
		}
	}
	abort("mallory")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	abort("alice")
	h.ExpectHolders(t, api.Info(), "seats", "alice")
	h.ExpectHolders(t, api.Info(), "doc", "alice")
}
