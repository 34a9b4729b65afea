package apps

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// startSite serves the directives, with the API beside them for holders.
func startSite(t *testing.T, directives string) *h.Server {
	t.Helper()
	return h.Start(t, site(directives))
}

func site(directives string) string { return h.Site("arcs_api /default\n" + directives) }

func holders(server *h.Server, resource string) []string {
	return server.API("/default").Info().Holders(resource)
}

func expectHolders(t *testing.T, server *h.Server, resource string, want ...string) {
	t.Helper()
	h.ExpectHolders(t, server.API("/default").Info(), resource, want...)
}
