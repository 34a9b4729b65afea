package docs

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
)

// guideSessions are the cookies of guideApp. Alice's is the one that the guide prints.
var guideSessions = map[string]string{"PASTE-YOURS-HERE": "alice", "another": "bob"}

// guideApp is the app that the guide imagines, with a login of its own.
func guideApp(w http.ResponseWriter, r *http.Request) {
	var user string
	if session, err := r.Cookie("session"); err == nil {
		user = guideSessions[session.Value]
	}
	switch {
	case r.URL.Path == "/api/me" && user == "":
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/api/me":
		fmt.Fprintf(w, `{"user": {"login": %q}}`, user)
	case user == "":
		fmt.Fprint(w, `<a href="/login">Sign in</a>`)
	default:
		fmt.Fprintf(w, "Signed in as <b>%s</b>", user)
	}
}

// guideBlocks returns a function that finds the first block of the guide with some
// text. The block comes with the addresses of the test's own servers.
func guideBlocks(t *testing.T) func(text string) string {
	t.Helper()
	blocks := markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "docs", "guide", "your-app.md"))
	addresses := strings.NewReplacer(
		"localhost:3000", h.StartBackend(t, http.HandlerFunc(guideApp)),
		"localhost:8080", "127.0.0.1:{$PORT}",
		"./caddy", `"$1"`,
	)
	return func(text string) string {
		t.Helper()
		for _, block := range blocks {
			if strings.Contains(block.Text, text) {
				return addresses.Replace(block.Text)
			}
		}
		t.Fatalf("the guide has no block with %q", text)
		return ""
	}
}

func TestGuideToYourApp(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			h.Missing(t, program, "install it with your system's package manager")
		}
	}
	block, home := guideBlocks(t), h.Request{Path: "/"}
	alice, bob := home.With("Cookie", "session=PASTE-YOURS-HERE"), home.With("Cookie", "session=another")
	// The guide's short threshold could run out on a slow machine.
	config := func(text string) string { return strings.Replace(block(text), "threshold 1m", "threshold 1h", 1) }

	t.Run("counting browsers", func(t *testing.T) {
		server := h.Start(t, config("{arcs.visitor}"))
		first, second := h.WithVisitorCookie(t, server, home), h.WithVisitorCookie(t, server, home)
		server.Expect(h.Admitted, first)
		server.Expect(h.Full, second)
	})

	t.Run("counting people", func(t *testing.T) {
		server := h.Start(t, config("json user.login"))
		run := func(text string) string {
			output, err := server.Command("sh", "-ec", block(text), "sh", h.Binary(t)).Output()
			h.Check(t, err)
			return string(output)
		}
		h.ExpectMention(t, run("curl"), `{"user": {"login": "alice"}}`, "401")
		server.Expect(h.Admitted, alice)
		server.Expect(h.Full, bob)
		server.Expect(h.Admitted, home)
		h.ExpectMention(t, run("arcs status"), "alice", "current", "bob")
		h.ExpectMention(t, run("arcs why"), "KEEPS IT")
		run("arcs release")
		server.Expect(h.Admitted, bob)

		h.Check(t, server.Reload(config("logout /logout")))
		server.Expect(h.Full, alice)
		server.Expect(h.Admitted, h.Request{Path: "/logout", Header: bob.Header})
		h.ExpectStanding(t, h.StartWait(t, server, alice)(), "free", 1)
	})

	t.Run("an app with only pages", func(t *testing.T) {
		options := block("regexp") + block("nobody") + block("logout {")
		server := h.Start(t, strings.Replace(config("{arcs.visitor}"), "user {arcs.visitor}\n", options, 1))
		server.Expect(h.Admitted, alice)
		server.Expect(h.Admitted, home)
		call := h.Request{Method: http.MethodPost, Path: "/api.php", Body: "action=query", Header: alice.Header}.With("Content-Type", h.FormPost.ContentType)
		server.Expect(h.Admitted, call)
		server.Expect(h.Full, bob)
		call.Body = "action=logout"
		server.Expect(h.Admitted, call)
		h.ExpectStanding(t, h.StartWait(t, server, bob)(), "free", 1)
	})
}
