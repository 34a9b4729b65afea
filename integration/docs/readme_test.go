//go:build !race

// This test makes its own binary, so the race detector would add nothing.

package docs

import (
	"path/filepath"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
)

func TestReadmeCommands(t *testing.T) {
	t.Parallel()
	var commands []string
	for _, block := range markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "README.md")) {
		if block.Language == "sh" {
			commands = append(commands, strings.Split(strings.TrimSpace(block.Text), "\n")...)
		}
	}
	if len(commands) != 2 || commands[1] != "go test ./..." {
		t.Fatalf("got %q, want one command for the demo, and then the one that runs this test", commands)
	}
	// The server adds these arguments itself, with a copy of that file on a free port.
	program, runsExample := strings.CutSuffix(commands[0], " run --config Caddyfile.example")
	if !runsExample {
		t.Fatalf("%q does not run Caddyfile.example", commands[0])
	}

	// This fills the build cache, so that starting is not mostly compiling.
	h.Binary(t)
	server := h.NewExample(t)
	server.Program, server.WorkDir = strings.Fields(program), h.Root(t)
	// The private XDG_CONFIG_HOME would hide the user's Go settings.
	server.Env = append(server.Env, "GOENV="+h.GoEnv(t, "GOENV"))
	h.ExpectDemo(t, server)
}
