package stores

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func expectAbsent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s was created (error: %v)", path, err)
	}
}

// Each fault is met by a reload, which must leave the running store in service.
func TestEachDamagedFileIsNamedAndTheAdviceWorks(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site("arcs_api"))
	api, dir := server.API("/default"), server.StoreDir()
	api.Expect(1, h.Begin("alice", ""))
	api.Expect(1, slices.Repeat([]h.Call{h.Bind("alice", "doc", "").WithData(strings.Repeat("d", 16_000))}, 280)...)
	h.Eventually(t, "a snapshot has replaced the first segment", func() bool {
		_, err := os.Stat(filepath.Join(dir, "segment-000000000001"))
		return errors.Is(err, fs.ErrNotExist)
	})
	before := api.Info()
	server.Kill()

	other := h.Start(t, h.Site("arcs_api"))
	other.API("/default").Expect(1, h.Begin("bob", ""))
	for path, whole := range h.ReadStore(t, dir) {
		if name := filepath.Base(path); name == "lock" || strings.HasSuffix(name, ".tmp") {
			continue
		}
		flipped := bytes.Clone(whole)
		flipped[len(whole)/20] ^= 0x10
		for _, contents := range [][]byte{flipped, whole[:len(whole)-1]} {
			h.Check(t, os.WriteFile(path, contents, 0o600))
			damaged := h.ReadStore(t, dir)
			h.ExpectError(t, other.Reload(storeAt(dir, "arcs_api")), "damaged", filepath.Base(path), "from a backup", "move it aside")
			h.ExpectSameStore(t, dir, damaged)
		}
		h.Check(t, os.WriteFile(path, whole, 0o600))
	}
	other.API("/default").Expect(1, h.Bind("bob", "doc", ""))

	server.Start()
	h.ExpectUnchanged(t, api, before)
	server.Kill()
	h.Check(t, os.Remove(filepath.Join(dir, "snapshot")))
	h.ExpectError(t, server.TryStart(), "snapshot is missing", "move it aside")
	h.Check(t, os.Rename(dir, dir+".damaged"))
	server.Start()
	h.ExpectRows(t, api.Info())
}

func TestStoreInUseIsRefusedToAReloadAndWithoutItsLockFile(t *testing.T) {
	t.Parallel()
	first, second := h.Start(t, h.Site("arcs_api")), h.Start(t, h.Site("arcs_api"))
	first.API("/default").Expect(1, h.Begin("alice", ""))
	second.API("/default").Expect(1, h.Begin("bob", ""))
	for range 2 {
		h.ExpectError(t, second.Reload(storeAt(first.StoreDir(), "arcs_api")), first.StoreDir(), "in use", "stop the other Caddy")
		_ = os.Remove(filepath.Join(first.StoreDir(), "lock")) // Windows refuses.
	}
	first.API("/default").Expect(1, h.Bind("alice", "doc", ""))
	second.API("/default").Expect(1, h.Bind("bob", "doc", ""))
}

func TestReloadThatFailsToStartMakesNoStore(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site("arcs_api"))
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer taken.Close()
	parent := filepath.Join(server.Dir, "new")
	config := storeAt(filepath.Join(parent, "arcs"), "arcs_api") + fmt.Sprintf("http://%s {\nbind 127.0.0.1\n}\n", taken.Addr())
	// Caddy starts apps in random order.
	h.Eventually(t, "a reload opens the store before it fails", func() bool {
		h.ExpectError(t, server.Reload(config), taken.Addr().String())
		expectAbsent(t, parent)
		return len(server.Log("store opened")) > 1
	})
}
