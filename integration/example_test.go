package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const examplePort = "8080"

// newExample prepares a server with Caddyfile.example on a free port.
func newExample(t *testing.T) *h.Server {
	t.Helper()
	example, err := os.ReadFile(filepath.Join(h.Root(t), "Caddyfile.example"))
	h.Check(t, err)
	if !strings.Contains(string(example), ":"+examplePort) {
		t.Fatalf("Caddyfile.example does not use port %s", examplePort)
	}
	return h.New(t, strings.ReplaceAll(string(example), ":"+examplePort, ":{$PORT}"))
}

// expectDemo starts the example, and uses it as the README describes.
func expectDemo(t *testing.T, server *h.Server) {
	t.Helper()
	server.Start()
	server.Expect(http.StatusUnauthorized, h.Request{Path: "/"})
	expectMention(t, server.Expect(admitted, signedIn("alice")).Body, "alice")
	server.Expect(admitted, signedIn("bob"))
	server.Expect(full, signedIn("carol"))
	server.API("/arcs/MyApp").Expect(1, h.Begin("program", "600"), h.Bind("program", "doc", ""), h.End("program"))
	server.Stop()
}
