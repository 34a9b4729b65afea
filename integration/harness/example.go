package harness

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// ExamplePort is the port that Caddyfile.example and the docs use.
const ExamplePort = "8080"

// NewExample prepares a server with Caddyfile.example on a free port.
func NewExample(t *testing.T) *Server {
	t.Helper()
	example, err := os.ReadFile(filepath.Join(Root(t), "Caddyfile.example"))
	Check(t, err)
	if !strings.Contains(string(example), ":"+ExamplePort) {
		t.Fatalf("Caddyfile.example does not use port %s", ExamplePort)
	}
	return New(t, strings.ReplaceAll(string(example), ":"+ExamplePort, ":{$PORT}"))
}

// ExpectDemo starts the example, and uses it as the README describes.
func ExpectDemo(t *testing.T, server *Server) {
	t.Helper()
	server.Start()
	server.Expect(http.StatusUnauthorized, Request{Path: "/"})
	ExpectMention(t, server.Expect(Admitted, SignedIn("alice")).Body, "alice")
	server.Expect(Admitted, SignedIn("bob"))
	server.Expect(Full, SignedIn("carol"))
	server.API("/arcs/MyApp").Expect(1, Begin("program", "600"), Bind("program", "doc", ""), End("program"))
	server.Stop()
}
