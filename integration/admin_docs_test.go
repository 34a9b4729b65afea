package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// TestCommandsPageScripts runs the page's sh blocks in order, with this test's
// two servers in place of the page's.
func TestCommandsPageScripts(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			h.Missing(t, program, "install it with your system's package manager")
		}
	}
	old, source := startManaged(t, gate("seats 2")+"respond ok")
	fresh, target := startManaged(t, "respond ok")
	old.Env = append(old.Env, "PATH="+filepath.Dir(h.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	old.Expect(admitted, h.Visit("alice", "/"))
	old.Expect(admitted, h.Visit("bob", "/"))

	ours := strings.NewReplacer("localhost:2019", source.adminAddress(), "localhost:2020", target.adminAddress())
	for _, block := range readCodeBlocks(t, filepath.Join(h.Root(t), "docs", "commands.md")) {
		if block.language != "sh" {
			continue
		}
		if output, err := old.Command("sh", "-ec", ours.Replace(block.text)).CombinedOutput(); err != nil {
			t.Fatalf("line %d: %v\n%s", block.line, err, output)
		}
	}
	expectHolders(t, fresh.API("/default"), "seats", "alice", "bob")
	expectHolders(t, old.API("/default"), "seats", "bob")
}
