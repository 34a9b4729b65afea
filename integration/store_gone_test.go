//go:build unix

package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestAStoreThatIsDeletedFailsByNameAndTheAdviceWorks(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, h.Gate("seats 3")+"respond ok")
	server.Expect(admitted, h.Visit("alice", "/"))
	dir := server.StoreDir()
	h.Check(t, os.Rename(dir, dir+".moved"))
	server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/"))
	server.AwaitLog("store failed", dir, "deleted, moved or replaced", "caddy arcs export")
	h.Check(t, os.Rename(dir+".moved", dir))
	h.Eventually(t, "the store recovers", func() bool { return server.Send(h.Visit("bob", "/")).Status == admitted })

	h.Check(t, os.RemoveAll(dir))
	server.Expect(http.StatusServiceUnavailable, h.Visit("carol", "/"))
	server.Expect(admitted, h.Visit("alice", "/"))
	file := filepath.Join(t.TempDir(), "backup")
	op.run("export", file)
	server.Stop()
	expectAbsent(t, dir)
	server.Start()
	op.run("import", file)
	expectHolders(t, server.API("/default"), "seats", "alice", "bob")
}
