package docs

import (
	"encoding/csv"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
)

func TestRecipeChargeBack(t *testing.T) {
	t.Parallel()
	server, _ := startRecipe(t, "charge-back.md", func(_ string, w http.ResponseWriter, r *http.Request) {
		user, department, _ := strings.Cut(r.Header.Get("Session"), " of ")
		w.Header().Set("Remote-User", user)
		w.Header().Set("Remote-Department", department)
	})
	for _, session := range []string{"alice of design", "bob of design", "carol of sales"} {
		server.Expect(h.Admitted, h.Request{Path: "/"}.With("Session", session).With("Remote-Department", "someone else's"))
	}
	command, _, _ := strings.Cut(markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "docs", "recipes", "charge-back.md"))[1].Text, ">")
	rows, err := csv.NewReader(strings.NewReader(cli.NewOperator(t, server).Run(strings.Fields(command)[2:]...))).ReadAll()
	h.Check(t, err)
	sessions := map[string]int{}
	for _, row := range rows[1:] {
		n, err := strconv.Atoi(row[4])
		h.Check(t, err)
		sessions[row[1]] += n
	}
	if len(sessions) != 2 || sessions["design"] != 2 || sessions["sales"] != 1 {
		t.Errorf("the CSV is %q", rows)
	}
}
