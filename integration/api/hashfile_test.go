package api

import (
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestHashfileExample(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "")
	r := newHashRun(t, server)
	if output, err := r.example(server.URL, r.file).CombinedOutput(); err != nil || !strings.HasSuffix(string(output), r.want) {
		t.Fatalf("got %q and %v, want %q", output, err, r.want)
	}
	h.ExpectRows(t, api.Info())
}
