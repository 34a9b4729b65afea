package integration

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMetricsWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	server := h.Start(t, meteredSite(gate("seats 2")))
	server.Expect(admitted, h.Visit("alice", "/"))
	mend := failWrites(t, server)
	server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/"))
	expectMetrics(t, server, samples{"store_up": 0, "holders default seats": 1, "refusals_total default seats": 0})
	mend()
	expectMetrics(t, server, samples{"store_up": 1, "holders default seats": 1})
}
