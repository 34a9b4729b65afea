package client

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
)

func TestDocsProgramsHoldALicenceAndNoticeLosingIt(t *testing.T) {
	t.Parallel()
	blocks := markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "docs", "guide", "programs.md"))
	for _, c := range []struct{ language, interpreter, file string }{{"python", "python3", "licence.py"}, {"js", "node", "licence.mjs"}} {
		t.Run(c.interpreter, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(c.interpreter); err != nil {
				h.Missing(t, c.interpreter, "install it with your system's package manager")
			}
			server, admin := cli.StartManaged(t, "")
			api, source := server.API("/default"), filepath.Join(t.TempDir(), c.file)
			text := blocks[slices.IndexFunc(blocks, func(b markdown.CodeBlock) bool { return b.Language == c.language })].Text
			h.Check(t, os.WriteFile(source, []byte(strings.Replace(text, "http://localhost:8080/arcs/MyApp", server.URL+"/default", 1)), 0o600))

			if output, err := h.Command(t, c.interpreter, source, "2").Output(); err != nil || string(output) != "step 0 in seat 0\nstep 1 in seat 0\n" {
				t.Fatalf("got %q and %v", output, err)
			}
			h.ExpectRows(t, api.Info())

			var complaint strings.Builder
			long := h.Command(t, c.interpreter, source, "600")
			long.Stderr = &complaint
			h.Check(t, long.Start())
			h.Eventually(t, "the program has a licence", func() bool { return api.Info().Holders("licence") != nil })
			admin.Run("release", api.Info().Holders("licence")[0], "licence")
			if err := long.Wait(); err == nil {
				t.Error("the program worked to the end")
			}
			h.ExpectMention(t, complaint.String(), "The licence was lost.")
			h.ExpectRows(t, api.Info())
		})
	}
}
