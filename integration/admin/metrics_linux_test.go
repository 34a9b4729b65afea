package admin

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/metrics"
)

func TestMetricsWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	server := h.Start(t, metrics.Site(h.RefusingGate("seats 2")))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	mend := h.FailWrites(t, server)
	server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/"))
	metrics.Expect(t, server, metrics.Samples{"store_up": 0, "holders default seats": 1, "refusals_total default seats": 0})
	mend()
	metrics.Expect(t, server, metrics.Samples{"store_up": 1, "holders default seats": 1})
}
