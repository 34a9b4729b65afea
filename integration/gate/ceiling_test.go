package gate

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestAFixedGateIsACeilingForAPICallers(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("/app seats 2")+h.RefusingGate("/big licences 20")+h.RefusingGate("/any/* {path.1} 100")+"respond ok")
	server.Expect(http.StatusOK, h.Visit("alice", "/app"))
	server.Expect(http.StatusOK, h.Visit("bob", "/app"))
	server.Expect(http.StatusTooManyRequests, h.Visit("carol", "/app"))
	api.Expect(1, h.Begin("program", ""), h.Begin("other", ""))
	api.Expect(0, h.Bind("program", "seats", "100"), h.Bind("program", "seats", "0"))
	server.Expect(http.StatusTooManyRequests, h.Visit("dave", "/any/seats"))
	h.ExpectHolders(t, api.Info(), "seats", "alice", "bob")

	// A Bind that gives no Capacity takes the gate's. Where no gate names the pool, it is a lock.
	server.Expect(http.StatusOK, h.Visit("alice", "/big"))
	api.Expect(1, h.Bind("program", "licences", ""), h.Bind("program", "report", ""))
	api.Expect(0, h.Bind("other", "licences", "2"), h.Bind("other", "report", ""))
	api.Expect(1, h.Bind("other", "report", "0"))
}

func TestAGateThatTheEnvironmentFixesIsACeiling(t *testing.T) {
	t.Parallel()
	server := h.New(t, h.SiteWithAPI(h.RefusingGate("/a seats {env.SEATS}")+h.RefusingGate("/b {env.POOL} 1")+"respond ok"))
	server.Env = append(server.Env, "SEATS=1", "POOL=licences")
	server.Start()
	api := server.API("/default")
	server.Expect(http.StatusOK, h.Visit("alice", "/a"))
	server.Expect(http.StatusOK, h.Visit("alice", "/b"))
	api.Expect(1, h.Begin("program", ""))
	api.Expect(0, h.Bind("program", "seats", "100"), h.Bind("program", "licences", "100"))
}

func TestAGateThatAllowsEveryoneIsNoCeiling(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 1", "when_full allow")+"respond ok")
	server.Expect(http.StatusOK, h.Visit("alice", "/"))
	api.Expect(1, h.Begin("program", ""))
	api.Expect(1, h.Bind("program", "seats", "100"))
}
