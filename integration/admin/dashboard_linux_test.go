package admin

import (
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestDashboardWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	server, _ := h.StartSite(t, "arcs_dashboard /seats\n"+h.RefusingGate("seats 2"))
	live := func() string { return server.Expect(http.StatusOK, h.Request{Path: "/seats?data=live"}).Body }
	server.Expect(h.Admitted, h.Visit("alice", "/"))

	mend := h.FailWrites(t, server)
	server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/"))
	h.ExpectMention(t, live(), "file too large", `"user":"alice"`)
	h.ExpectMention(t, server.Expect(http.StatusServiceUnavailable, forced("/seats", "end", "alice", "")).Body, "store")

	mend()
	h.Eventually(t, "the dashboard shows that the store works", func() bool { return strings.Contains(live(), `"store_failure":""`) })
}
