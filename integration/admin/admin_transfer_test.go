package admin

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/streams"
)

// startLoad has writers take one seat after another in the default application.
// Each waits for its last, so any one instant has the first few of each.
func startLoad(t *testing.T, server *h.Server, writers int) (stop func()) {
	t.Helper()
	var running sync.WaitGroup
	var stopped atomic.Bool
	var taken atomic.Int32
	for writer := range writers {
		running.Go(func() {
			for n := 0; !stopped.Load(); n++ {
				if reply, err := server.TrySend(h.Visit(fmt.Sprint(writer, "-", n), "/load")); err != nil || reply.Status != h.Admitted {
					t.Errorf("under load: got %v, %v", reply, err)
					return
				}
				taken.Add(1)
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	t.Cleanup(stop)
	h.Eventually(t, "the load is under way", func() bool { return taken.Load() >= 100 })
	return stop
}

func TestExportUnderLoadMovesToAnotherStore(t *testing.T) {
	t.Parallel()
	directives := h.Gate("/ seats 1", "application MyApp") + h.Gate("/load load unlimited") + "respond ok"
	old, op := cli.StartManaged(t, directives)
	old.Expect(h.Admitted, h.Visit("alice", "/"))
	h.ExpectLine(t, old, "bob", "carol", "dave")
	old.API("/MyApp").Expect(1, h.Begin("program", "600"), h.Bind("program", "doc", "1").WithData("draft"), h.Bind("program", "gone", ""))
	lastFence := op.Members("--resource", "gone")[0].Fence
	old.API("/MyApp").Expect(1, h.Release("program", "gone"))
	before, usage := old.API("/MyApp").Info(), readUsage(op, "--application", "MyApp")

	stop := startLoad(t, old, 4)
	file := filepath.Join(t.TempDir(), "backup")
	_, summary := op.Expect(cli.ExitDone, "export", file)
	stop()
	h.ExpectMention(t, summary, "verified", "myapp: 2 users, 2 bindings, 3 waiting")
	if info, err := os.Stat(file); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("the export is %v, %v", info, err)
	}

	// The new Caddy has no site until its store is filled.
	fresh := h.Start(t, h.Global("application MyApp"))
	target := cli.NewOperator(t, fresh)
	imported := target.Run("import", file)
	if _, sizes, _ := strings.Cut(summary, "\n"); imported != "Imported.\n"+sizes {
		t.Errorf("exported\n%simported\n%s", summary, imported)
	}
	fresh.AwaitLog(`"msg":"import"`, "reported_operator", "myapp")
	h.Check(t, fresh.Reload(cli.ManagedSite(directives)))
	for _, user := range []string{"bob", "carol", "dave"} {
		h.StayThere(t, fresh, h.Visit(user, "/"))
	}
	h.Eventually(t, "all three waiters are there", func() bool {
		return fresh.Send(h.Action("status", h.Visit("dave", "/"))).Header.Get("Arcs-Position") == "3"
	})
	// Grants are listed in order, so one instant of the old store is a prefix of its end.
	loaded, all := fresh.API("/default").Info(), old.API("/default").Info()
	if n := len(loaded.Bindings); n < 100 || !slices.Equal(loaded.Bindings, all.Bindings[:n]) || !slices.Equal(loaded.Users, all.Users[:n]) {
		t.Fatalf("the %d bindings are not the first of the old store's %d", n, len(all.Bindings))
	}
	expectImported := func() {
		t.Helper()
		h.ExpectUnchanged(t, fresh.API("/MyApp"), before)
		h.ExpectUnchanged(t, fresh.API("/default"), loaded)
		target.ExpectMembers([]string{"--resource", "seats"}, "alice seats current", "bob seats waiting", "carol seats waiting", "dave seats waiting")
		if got := readUsage(target, "--application", "MyApp"); !maps.Equal(got, usage) {
			t.Errorf("usage: got %+v, want %+v", got, usage)
		}
	}
	expectImported()
	fresh.Kill()
	fresh.Start()
	expectImported()

	h.ExpectPositionHeader(t, fresh.Expect(h.Full, h.Visit("erin", "/")), 4)
	target.Run("end", "alice", "--application", "MyApp")
	fresh.Expect(h.Admitted, h.Visit("bob", "/"))
	if fence := target.Members("--user", "bob")[0].Fence; fence <= lastFence {
		t.Errorf("got the fence %d after %d", fence, lastFence)
	}
}

func TestRefusedImportsChangeNothing(t *testing.T) {
	t.Parallel()
	source, export := cli.SmallExport(t)
	before := source.Server.API("/default").Info()
	source.Reading(bytes.NewReader(export)).Fails(cli.ExitRefused, "not empty", "import")
	h.ExpectUnchanged(t, source.Server.API("/default"), before)

	server, op := cli.StartManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("visitor", ""), h.End("visitor"))
	server.Stop() // A new store makes its first files in the background.
	server.Start()
	stored := h.ReadStore(t, server.StoreDir())
	flipped := func(at int) []byte {
		data := slices.Clone(export)
		data[at] ^= 1
		return data
	}
	for _, c := range []struct {
		words string
		file  []byte
	}{
		{"ends too soon", nil},
		{"ends too soon", export[:len(export)/2]},
		{"ends too soon", export[:len(export)-1]},
		{"damaged", flipped(len(export) - 40)},
		{"damaged", flipped(len(export) - 1)},
		{"damaged", slices.Concat(export, export)},
		{"newer", bytes.Replace(export, []byte("export 1\n"), []byte("export 2\n"), 1)},
		{"does not begin", []byte(`{"users": []}`)},
	} {
		op.Reading(bytes.NewReader(c.file)).Fails(cli.ExitBadInput, c.words, "import", "-")
	}
	op.Fails(cli.ExitBadInput, "does not begin", "import", h.Binary(t))
	op.Reading(bytes.NewReader(export)).Fails(cli.ExitBadInput, `"other"`, "import", "--application", "Other")
	h.ExpectSameStore(t, server.StoreDir(), stored)

	op.Reading(bytes.NewReader(export)).Run("import", "--application", "MyApp")
	h.ExpectRows(t, server.API("/MyApp").Info(), "bob|0")
	h.ExpectRows(t, server.API("/default").Info())
}

func TestImportNamesAnUndeclaredApplication(t *testing.T) {
	t.Parallel()
	source, _ := cli.SmallExport(t)
	export := source.Run("export", "-", "--application", "MyApp")
	server := h.Start(t, h.Site("arcs_api"))
	_, warning := cli.NewOperator(t, server).Reading(strings.NewReader(export)).Expect(cli.ExitDone, "import")
	h.ExpectMention(t, warning, "does not declare the application myapp")
	h.Check(t, server.Reload(h.APIConfig))
	h.ExpectRows(t, server.API("/MyApp").Info(), "bob|0")
	h.ExpectRows(t, server.API("/default").Info())
}

// pause is an empty reader that takes its time.
type pause time.Duration

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p))
	return 0, io.EOF
}

func TestImportOutlastsTheAdminEndpointsTimeout(t *testing.T) {
	t.Parallel()
	_, export := cli.SmallExport(t)
	server, op := cli.StartManaged(t, "respond ok")
	slow := io.MultiReader(bytes.NewReader(export[:30]), pause(11*time.Second), bytes.NewReader(export[30:]))
	op.Reading(slow).Run("import", "--timeout", "9s")
	h.ExpectHolders(t, server.API("/default").Info(), "doc", "alice")
}

func TestFailedExportLeavesNoFile(t *testing.T) {
	t.Parallel()
	op, export := cli.SmallExport(t)
	dir := t.TempDir()
	file, notes := filepath.Join(dir, "backup"), filepath.Join(dir, "notes")
	h.Check(t, os.WriteFile(notes, []byte("not an export"), 0o600))
	op.Run("export", file)
	op.Run("export", file)
	before := h.ReadStore(t, dir)

	halfway := func(then func()) string {
		return h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Arcs-Route", "export")
			streams.SendNow(w, string(export[:len(export)/2]))
			then()
		}))
	}
	op.Fails(cli.ExitOther, "ends too soon", "export", file, "--address", halfway(func() {}))
	op.Fails(cli.ExitUnreachable, "no whole answer", "export", file+"2", "--address", halfway(func() { panic(http.ErrAbortHandler) }))
	op.Fails(cli.ExitRefused, "is not an export", "export", notes)
	h.ExpectSameStore(t, dir, before)
}
