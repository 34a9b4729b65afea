//go:build !race

// These tests make their own binaries, so the race detector would add nothing.

package integration

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestExampleCaddyfile(t *testing.T) {
	t.Parallel()
	// This fills the build cache, so that starting is not mostly compiling.
	h.Binary(t)
	server := newExample(t)
	server.Program, server.WorkDir = []string{"go", "run", "./xcaddy"}, h.Root(t)
	// The private XDG_CONFIG_HOME would hide the user's Go settings.
	server.Env = append(server.Env, "GOENV="+h.GoEnv(t, "GOENV"))
	expectDemo(t, server)
}

func TestXcaddyBuild(t *testing.T) {
	t.Parallel()
	h.Binary(t)
	binary := h.Executable(t.TempDir())
	build := h.Command(t, "go", "tool", "xcaddy", "build", "v2.11.9",
		"--with", "github.com/caddy-arcs/caddy-arcs@v0.0.0=.", "--output", binary)
	build.Dir = h.Root(t)
	// By default xcaddy turns cgo off and trims paths, and either would compile
	// all of Caddy again. Its build tags stay.
	build.Env = append(build.Env,
		"CGO_ENABLED="+h.GoEnv(t, "CGO_ENABLED"),
		"XCADDY_GO_BUILD_FLAGS=-ldflags=-w -tags=nobadger,nomysql,nopgx")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	server := newExample(t)
	server.Program = []string{binary}
	expectDemo(t, server)
}
