package stores

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// storeAt is a site with the file store in dir.
func storeAt(dir, directives string) string {
	return h.Global("store file `"+dir+"`") + h.Site(directives)
}

func TestRestartKeepsSessionsAndBindings(t *testing.T) {
	t.Parallel()
	server := h.Start(t, seatsSite(1))
	api := server.API("/default")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	api.Expect(1, h.Begin("program", "900.5"), h.Bind("program", "doc", "-1").WithData("draft"), h.Begin("rival", ""))

	for _, stop := range []func(){server.Kill, server.Stop} {
		before := api.Info()
		stop()
		server.Start()
		if after := api.Info(); !slices.Equal(before.Bindings, after.Bindings) || !slices.Equal(before.Rows(), after.Rows()) {
			t.Fatalf("Info changed from\n%+v\nto\n%+v", before, after)
		}
		server.Expect(h.Full, h.Visit("bob", "/"))
		api.Expect(0, h.Bind("rival", "doc", "5"))
	}
}

func TestSecondProcessIsRefusedTheStore(t *testing.T) {
	t.Parallel()
	first := h.Start(t, h.Site("arcs_api"))
	api := first.API("/default")
	api.Expect(1, h.Begin("alice", ""))

	second := h.New(t, storeAt(first.StoreDir(), "arcs_api"))
	h.ExpectError(t, second.TryStart(), first.StoreDir(), "locked")
	api.Expect(1, h.Bind("alice", "doc", ""))

	first.Kill()
	second.Start()
	h.ExpectHolders(t, second.API("/default").Info(), "doc", "alice")
}

func TestDamagedStoreIsRefused(t *testing.T) {
	t.Parallel()
	const data = "a-recognisable-value"
	for name, damage := range map[string]func([]byte) []byte{
		"overwritten": func(file []byte) []byte { return bytes.Repeat([]byte{'x'}, len(file)) },
		"zeroed":      func(file []byte) []byte { return make([]byte, len(file)) },
		"emptied":     func([]byte) []byte { return nil },
		"cut short": func(file []byte) []byte {
			before, _, _ := bytes.Cut(file, []byte(data))
			return before
		},
		"one bit changed": func(file []byte) []byte {
			return bytes.ReplaceAll(file, []byte(data), []byte("A"+data[1:]))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := h.Start(t, h.Site("arcs_api"))
			server.API("/default").Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", "").WithData(data))
			server.Stop()
			for path, contents := range h.ReadStore(t, server.StoreDir()) {
				h.Check(t, os.WriteFile(path, damage(contents), 0o600))
			}
			damaged := h.ReadStore(t, server.StoreDir())

			h.ExpectError(t, server.TryStart(), server.StoreDir(), "damaged")
			h.ExpectSameStore(t, server.StoreDir(), damaged)
		})
	}
}

func TestValidateAndFailedReloadTouchNoStore(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site("arcs_api"))
	api := server.API("/default")
	api.Expect(1, h.Begin("alice", "600"), h.Bind("alice", "doc", ""))
	info := api.Info()

	// A running store writes by itself, so only a stopped one can be compared.
	stopped := h.Start(t, h.Site("arcs_api"))
	stopped.API("/default").Expect(1, h.Begin("bob", "600"))
	stopped.Kill()
	files := h.ReadStore(t, stopped.StoreDir())
	absent := filepath.Join(server.Dir, "absent")

	for _, dir := range []string{server.StoreDir(), stopped.StoreDir(), absent} {
		h.Check(t, server.Validate(storeAt(dir, "arcs_api")))
		h.ExpectError(t, server.Reload(storeAt(dir, h.RefusingGate("seats 1", "application Undeclared"))), "Undeclared")
	}

	h.ExpectUnchanged(t, api, info)
	api.Expect(1, h.Release("alice", "doc"))
	h.ExpectSameStore(t, stopped.StoreDir(), files)
	if _, err := os.Stat(absent); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s was created (error: %v)", absent, err)
	}
}
