//go:build ci && !race

// These tests are slow, and xcaddy adds to the module cache, so only .ci/run runs them.
//
// A release and xcaddy both turn cgo off and trim paths, and either would compile
// all of Caddy again. The tests leave those two as go test has them.

package docs

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// TestInstall takes the ways in turn, so that each reuses what the last compiled.
func TestInstall(t *testing.T) {
	t.Parallel()
	h.Binary(t)
	for _, way := range []struct {
		name    string
		install func(*testing.T) (binary string)
	}{
		{"archive", installFromArchive},
		{"directory", func(t *testing.T) string { return buildWithXcaddy(t, h.Root(t)) }},
		{"git", installFromGit},
	} {
		t.Run(way.name, func(t *testing.T) {
			server := h.NewExample(t)
			server.Program = []string{way.install(t)}
			h.ExpectDemo(t, server)
		})
	}
}

func installFromArchive(t *testing.T) string {
	needProgram(t, "tar")
	out := t.TempDir()
	runIn(t, h.Root(t), nil, "go", "run", "./release", "-os", runtime.GOOS, "-arch", runtime.GOARCH, "-version", "v1.2.3", "-out", out, "-quick")

	folder := fmt.Sprintf("caddy-arcs_v1.2.3_%s_%s", runtime.GOOS, runtime.GOARCH)
	archive := folder + ".tar.gz"
	if runtime.GOOS == "windows" {
		archive = folder + ".zip"
	}
	want := fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(readText(t, out, archive))), archive)
	if got := readText(t, out, "SHA256SUMS"); got != want {
		t.Errorf("SHA256SUMS: got %q, want %q", got, want)
	}
	runIn(t, out, nil, "tar", "-xf", archive)
	for _, name := range []string{"Caddyfile.example", "deploy/caddy.service", "docs/guide/production.md"} {
		if readText(t, out, folder, name) != readText(t, h.Root(t), name) {
			t.Errorf("the archive's %s differs from the checkout's", name)
		}
	}
	return h.Executable(filepath.Join(out, folder))
}

// installFromGit commits the working tree to a repository of its own, so that it
// tests the files as they are now.
func installFromGit(t *testing.T) string {
	needProgram(t, "git")
	repository := t.TempDir()
	// Git reads none of the user's settings, and can reach no network.
	config := filepath.Join(t.TempDir(), "gitconfig")
	h.Check(t, os.WriteFile(config, []byte("[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n"), 0o600))
	private := []string{"GIT_CONFIG_GLOBAL=" + config, "GIT_CONFIG_NOSYSTEM=1"}
	git := []string{"--git-dir", repository, "--work-tree", h.Root(t), "-c", "user.name=test", "-c", "user.email=test@example.com"}
	runIn(t, repository, private, "git", "init", "--bare", "--initial-branch", "main", ".")
	runIn(t, h.Root(t), private, "git", append(git, "add", "--all")...)
	runIn(t, h.Root(t), private, "git", append(git, "commit", "--message", "Test")...)

	host := strings.ToLower(rand.Text()) + ".invalid"
	t.Cleanup(func() { forgetModules(t, host) })
	return buildWithXcaddy(t, host+"/caddy-arcs.git@main", append(private,
		"GOPRIVATE="+host,
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+filepath.ToSlash(repository)+".insteadOf",
		"GIT_CONFIG_VALUE_0=https://"+host+"/caddy-arcs")...)
}

// forgetModules takes a host out of the user's module cache. A cache of the
// test's own would mean downloading and compiling every library again.
func forgetModules(t *testing.T, host string) {
	cache := h.GoEnv(t, "GOMODCACHE")
	paths := []string{filepath.Join(cache, host), filepath.Join(cache, "cache", "download", host)}
	clones, err := filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))
	h.Check(t, err)
	for _, info := range clones {
		if origin, err := os.ReadFile(info); err == nil && strings.Contains(string(origin), host) {
			clone := strings.TrimSuffix(info, ".info")
			paths = append(paths, clone, clone+".lock", info)
		}
	}
	for _, path := range paths {
		// Go makes modules read-only. RemoveAll reports any that stay so.
		_ = filepath.WalkDir(path, func(name string, _ fs.DirEntry, _ error) error { return os.Chmod(name, 0o700) })
		h.Check(t, os.RemoveAll(path))
	}
}

// buildWithXcaddy runs the real xcaddy in an empty directory.
func buildWithXcaddy(t *testing.T, source string, env ...string) string {
	t.Helper()
	dir := t.TempDir()
	xcaddy := strings.TrimSpace(runIn(t, h.Root(t), nil, "go", "tool", "-n", "xcaddy"))
	env = append(env, "CGO_ENABLED="+h.GoEnv(t, "CGO_ENABLED"), "XCADDY_GO_BUILD_FLAGS=-ldflags=-w -tags=nobadger,nomysql,nopgx")
	runIn(t, dir, env, xcaddy, "build", "v2.11.9", "--with", "github.com/caddy-arcs/caddy-arcs@v0.0.0="+source)
	return h.Executable(dir)
}

// runIn runs a program to a successful end, and returns its standard output.
func runIn(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var log strings.Builder
	cmd := h.Command(t, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(cmd.Env, env...), &log
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, output, &log)
	}
	return string(output)
}
