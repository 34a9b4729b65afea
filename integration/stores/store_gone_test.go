//go:build unix

package stores

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

func TestAStoreThatIsDeletedFailsByNameAndTheAdviceWorks(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, h.Gate("seats 3")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	dir := server.StoreDir()
	h.Check(t, os.Rename(dir, dir+".moved"))
	server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/"))
	server.AwaitLog("store failed", dir, "deleted, moved or replaced", "caddy arcs export")
	h.Check(t, os.Rename(dir+".moved", dir))
	h.Eventually(t, "the store recovers", func() bool { return server.Send(h.Visit("bob", "/")).Status == h.Admitted })

	// The server may write a file while the others are being removed.
	h.Eventually(t, "the store is deleted", func() bool { return os.RemoveAll(dir) == nil })
	server.Expect(http.StatusServiceUnavailable, h.Visit("carol", "/"))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	file := filepath.Join(t.TempDir(), "backup")
	op.Run("export", file)
	server.Stop()
	expectAbsent(t, dir)
	server.Start()
	op.Run("import", file)
	h.ExpectHolders(t, server.API("/default").Info(), "seats", "alice", "bob")
}
