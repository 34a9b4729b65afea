package integration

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
				if reply, err := server.TrySend(h.Visit(fmt.Sprint(writer, "-", n), "/load")); err != nil || reply.Status != admitted {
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
	old, op := startManaged(t, directives)
	old.Expect(admitted, h.Visit("alice", "/"))
	expectLine(t, old, "bob", "carol", "dave")
	old.API("/MyApp").Expect(1, h.Begin("program", "600"), h.Bind("program", "doc", "1").WithData("draft"), h.Bind("program", "gone", ""))
	lastFence := op.members("--resource", "gone")[0].Fence
	old.API("/MyApp").Expect(1, h.Release("program", "gone"))
	before, usage := old.API("/MyApp").Info(), op.usage("--application", "MyApp")

	stop := startLoad(t, old, 4)
	file := filepath.Join(t.TempDir(), "backup")
	_, summary := op.expect(exitDone, "export", file)
	stop()
	expectMention(t, summary, "verified", "myapp: 2 users, 2 bindings, 3 waiting")
	if info, err := os.Stat(file); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("the export is %v, %v", info, err)
	}

	// The new Caddy has no site until its store is filled.
	fresh := h.Start(t, h.Global("application MyApp"))
	target := operator{t: t, server: fresh}
	imported := target.run("import", file)
	if _, sizes, _ := strings.Cut(summary, "\n"); imported != "Imported.\n"+sizes {
		t.Errorf("exported\n%simported\n%s", summary, imported)
	}
	fresh.AwaitLog(`"msg":"import"`, "reported_operator", "myapp")
	h.Check(t, fresh.Reload(managedSite(directives)))
	// Grants are listed in order, so one instant of the old store is a prefix of its end.
	loaded, all := fresh.API("/default").Info(), old.API("/default").Info()
	if n := len(loaded.Bindings); n < 100 || !slices.Equal(loaded.Bindings, all.Bindings[:n]) || !slices.Equal(loaded.Users, all.Users[:n]) {
		t.Fatalf("the %d bindings are not the first of the old store's %d", n, len(all.Bindings))
	}
	expectImported := func() {
		t.Helper()
		expectUnchanged(t, fresh.API("/MyApp"), before)
		expectUnchanged(t, fresh.API("/default"), loaded)
		target.expectMembers([]string{"--resource", "seats"}, "alice seats current", "bob seats waiting", "carol seats waiting", "dave seats waiting")
		if got := target.usage("--application", "MyApp"); !maps.Equal(got, usage) {
			t.Errorf("usage: got %+v, want %+v", got, usage)
		}
	}
	expectImported()
	fresh.Kill()
	fresh.Start()
	expectImported()

	expectPositionHeader(t, fresh.Expect(full, h.Visit("erin", "/")), 4)
	target.run("end", "alice", "--application", "MyApp")
	fresh.Expect(admitted, h.Visit("bob", "/"))
	if fence := target.members("--user", "bob")[0].Fence; fence <= lastFence {
		t.Errorf("got the fence %d after %d", fence, lastFence)
	}
}

// smallExport has a user in each application, and is several records long.
func smallExport(t *testing.T) (operator, []byte) {
	t.Helper()
	server, op := startManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", "1"))
	server.API("/MyApp").Expect(1, h.Begin("bob", ""))
	return op, []byte(op.run("export"))
}

func TestRefusedImportsChangeNothing(t *testing.T) {
	t.Parallel()
	source, export := smallExport(t)
	before := source.server.API("/default").Info()
	source.reading(bytes.NewReader(export)).fails(exitRefused, "not empty", "import")
	expectUnchanged(t, source.server.API("/default"), before)

	server, op := startManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("visitor", ""), h.End("visitor"))
	server.Stop() // A new store makes its first files in the background.
	server.Start()
	stored := readStore(t, server.StoreDir())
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
		op.reading(bytes.NewReader(c.file)).fails(exitBadInput, c.words, "import", "-")
	}
	op.fails(exitBadInput, "does not begin", "import", h.Binary(t))
	op.reading(bytes.NewReader(export)).fails(exitBadInput, `"other"`, "import", "--application", "Other")
	expectSameStore(t, server.StoreDir(), stored)

	op.reading(bytes.NewReader(export)).run("import", "--application", "MyApp")
	expectRows(t, server.API("/MyApp").Info(), "bob|0")
	expectRows(t, server.API("/default").Info())
}

func TestImportNamesAnUndeclaredApplication(t *testing.T) {
	t.Parallel()
	source, _ := smallExport(t)
	export := source.run("export", "-", "--application", "MyApp")
	server := h.Start(t, h.Site("arcs_api"))
	_, warning := operator{t, server, strings.NewReader(export)}.expect(exitDone, "import")
	expectMention(t, warning, "does not declare the application myapp")
	h.Check(t, server.Reload(apiConfig))
	expectRows(t, server.API("/MyApp").Info(), "bob|0")
	expectRows(t, server.API("/default").Info())
}

// pause is an empty reader that takes its time.
type pause time.Duration

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p))
	return 0, io.EOF
}

func TestImportOutlastsTheAdminEndpointsTimeout(t *testing.T) {
	t.Parallel()
	_, export := smallExport(t)
	server, op := startManaged(t, "respond ok")
	slow := io.MultiReader(bytes.NewReader(export[:30]), pause(11*time.Second), bytes.NewReader(export[30:]))
	op.reading(slow).run("import", "--timeout", "9s")
	expectHolders(t, server.API("/default"), "doc", "alice")
}

func TestFailedExportLeavesNoFile(t *testing.T) {
	t.Parallel()
	op, export := smallExport(t)
	dir := t.TempDir()
	file, notes := filepath.Join(dir, "backup"), filepath.Join(dir, "notes")
	h.Check(t, os.WriteFile(notes, []byte("not an export"), 0o600))
	op.run("export", file)
	op.run("export", file)
	before := readStore(t, dir)

	halfway := func(then func()) string {
		return startBackend(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Arcs-Route", "export")
			sendNow(w, string(export[:len(export)/2]))
			then()
		}))
	}
	op.fails(exitOther, "ends too soon", "export", file, "--address", halfway(func() {}))
	op.fails(exitUnreachable, "no whole answer", "export", file+"2", "--address", halfway(func() { panic(http.ErrAbortHandler) }))
	op.fails(exitRefused, "is not an export", "export", notes)
	expectSameStore(t, dir, before)
}
