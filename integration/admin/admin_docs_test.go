package admin

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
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
	old, source := cli.StartManaged(t, h.RefusingGate("seats 2")+"respond ok")
	fresh, target := cli.StartManaged(t, "respond ok")
	old.Env = append(old.Env, "PATH="+filepath.Dir(h.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	old.Expect(h.Admitted, h.Visit("alice", "/"))
	old.Expect(h.Admitted, h.Visit("bob", "/"))

	ours := strings.NewReplacer("localhost:2019", source.Server.AdminAddr, "localhost:2020", target.Server.AdminAddr)
	for _, block := range markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "docs", "reference", "commands.md")) {
		if block.Language != "sh" {
			continue
		}
		if output, err := old.Command("sh", "-ec", ours.Replace(block.Text)).CombinedOutput(); err != nil {
			t.Fatalf("line %d: %v\n%s", block.Line, err, output)
		}
	}
	h.ExpectHolders(t, fresh.API("/default").Info(), "seats", "alice", "bob")
	h.ExpectHolders(t, old.API("/default").Info(), "seats", "bob")
}
