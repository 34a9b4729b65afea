//go:build !race

// These tests are about the files in deploy/, so the race detector would add nothing.

package docs

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has systemd")
	}
	needProgram(t, "systemd-analyze")
	unit := filepath.Join(t.TempDir(), "caddy.service")
	text := strings.ReplaceAll(readText(t, h.Root(t), "deploy", "caddy.service"), "/usr/local/bin/caddy", h.Binary(t))
	h.Check(t, os.WriteFile(unit, []byte(text), 0o644))
	// An unknown key or a bad value is only a warning, which names the unit.
	output, err := h.Command(t, "systemd-analyze", "verify", "--man=no", unit).CombinedOutput()
	if err != nil || strings.Contains(string(output), "caddy.service") {
		t.Fatalf("systemd-analyze verify: %v\n%s", err, output)
	}
}

// TestContainerCaddyfile runs the image's config without a container. The
// server's XDG_DATA_HOME stands for the volume.
func TestContainerCaddyfile(t *testing.T) {
	t.Parallel()
	h.ExpectMention(t, readText(t, h.Root(t), "deploy", "Dockerfile"), "XDG_DATA_HOME=/data ", "VOLUME /data")
	h.ExpectMention(t, readText(t, h.Root(t), "deploy", "kubernetes.yaml"), "mountPath: /data")
	caddyfile := readText(t, h.Root(t), "deploy", "Caddyfile")
	server := h.New(t, strings.Replace(caddyfile, ":8080 {", ":{$PORT} {\nbind 127.0.0.1", 1))
	h.Check(t, server.Validate(caddyfile))

	app := h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the app") }))
	server.Env = append(server.Env, "SEATS=1", "UPSTREAM="+app, "TRUSTED_PROXIES=127.0.0.1/32 ::1/128")
	newVisitor := func() func(status int) string {
		jar, err := cookiejar.New(nil)
		h.Check(t, err)
		client := &http.Client{Jar: jar, Timeout: h.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
		return func(status int) string {
			response, err := client.Get(server.URL)
			h.Check(t, err)
			defer response.Body.Close()
			reply, err := h.ReadReply(response)
			if err != nil || reply.Status != status {
				t.Fatalf("got %v, %v; want %d", reply, err, status)
			}
			return reply.Body
		}
	}
	first, second := newVisitor(), newVisitor()
	server.Start()
	h.ExpectMention(t, first(h.Admitted), "the app")
	second(h.Full)

	server.Kill()
	server.Start()
	second(h.Full)
	first(h.Admitted)
	_, err := os.Stat(filepath.Join(server.StoreDir(), "manifest"))
	h.Check(t, err)
}

func needProgram(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		h.Missing(t, program, "install it with your system's package manager")
	}
}

func readText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	h.Check(t, err)
	return string(text)
}
