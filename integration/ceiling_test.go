package integration

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestAFixedGateIsACeilingForAPICallers(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, gate("/app seats 2")+gate("/big licences 20")+gate("/any/* {path.1} 100")+"respond ok")
	server.Expect(http.StatusOK, h.Visit("alice", "/app"))
	server.Expect(http.StatusOK, h.Visit("bob", "/app"))
	server.Expect(http.StatusTooManyRequests, h.Visit("carol", "/app"))
	api.Expect(1, h.Begin("program", ""), h.Begin("other", ""))
	api.Expect(0, h.Bind("program", "seats", "100"), h.Bind("program", "seats", "0"))
	server.Expect(http.StatusTooManyRequests, h.Visit("dave", "/any/seats"))
	expectHolders(t, api, "seats", "alice", "bob")

	// A Bind that gives no Capacity takes the gate's. Where no gate names the pool, it is a lock.
	server.Expect(http.StatusOK, h.Visit("alice", "/big"))
	api.Expect(1, h.Bind("program", "licences", ""), h.Bind("program", "report", ""))
	api.Expect(0, h.Bind("other", "licences", "2"), h.Bind("other", "report", ""))
	api.Expect(1, h.Bind("other", "report", "0"))
}
