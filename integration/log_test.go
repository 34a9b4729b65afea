package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestGrantsAndEvictionsAreLogged(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, gate("seats 1", "threshold 100ms")+"respond ok")
	visit := h.Visit("alice", "/")
	visit.Header["Cookie"] = "session=private-cookie"
	server.Expect(admitted, visit)
	h.Eventually(t, "bob gets the seat", func() bool { return enters(t, server, "bob") })
	api.Expect(1, h.Begin("program", ""), h.Bind("program", "doc", "").WithData("private-data"))

	server.AwaitLog(`"bob"`, `"seats"`, "grant")
	server.AwaitLog(`"alice"`, `"seats"`, "evict")
	server.AwaitLog(`"program"`, `"doc"`, "grant")
	if strings.Contains(server.Output(), "private-") {
		t.Error("a cookie or Data reached the log")
	}
}

func TestRefusalsDoNotFloodTheLog(t *testing.T) {
	t.Parallel()
	const rounds = 300
	server, api := startSite(t, gate("seats 1")+"respond ok")
	server.Expect(admitted, h.Visit("alice", "/"))
	api.Expect(1, h.Begin("program", ""))
	before := len(server.Log())

	start := time.Now()
	outsider := server.API("/default")
	outsider.Header = h.Header{"Host": "app.example.com"}
	for n := range rounds {
		server.Expect(full, h.Visit(fmt.Sprint("user", n), "/"))
		server.Expect(http.StatusForbidden, h.Request{Path: "/"})
		server.Expect(http.StatusForbidden, outsider.Request(h.End("alice")))
		server.Expect(http.StatusBadRequest, api.Request(h.Begin("", "")))
		api.Expect(0, h.Bind("program", "seats", ""))
	}
	// A sampled log may grow with time, but not with the number of requests.
	most := 30 + 3*int(time.Since(start).Seconds())
	if lines := len(server.Log()) - before; lines > most {
		t.Errorf("%d rounds of refusals logged %d lines, want at most %d", rounds, lines, most)
	}
}
