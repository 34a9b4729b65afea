package source

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const module = "github.com/caddy-arcs/caddy-arcs"

// layout is the table in docs/contributing/architecture.md, from the top. "." is the root package.
var layout = []string{
	"integration", "release", "xcaddy", ".", "caddymodule", "protocol", "internal/testing",
	"arcs/node/delivery", "arcs/node", "arcs/node/seats", "arcs/node/calls", "arcs/node/capacity", "arcs/node/trail", "arcs/node/internal",
	"arcs/engine", "arcs/backup", "arcs/record", "arcs/store",
	"arcs", "arcs/ledger", "arcs/alerts", "arcs/usage", "arcs/losses", "arcs/work", "arcs/messages", "arcs/events", "arcs/edits", "arcs/rules", "arcs/rules/queue", "arcs/rules/controls", "arcs/clock", "arcs/internal",
}

// unknownTo has what a folder must not import, although the layout would allow it.
var unknownTo = map[string][]string{
	"arcs/node/seats":    {"arcs/node/calls", "arcs/record", "arcs/store", "arcs/work", "arcs/messages"},
	"arcs/node/calls":    {"arcs/record", "arcs/store"},
	"arcs/engine":        {"arcs/backup", "arcs/usage", "arcs/work", "arcs/messages", "arcs/events"},
	"arcs/store":         {"arcs"},
	"arcs/usage":         {"arcs/work", "arcs/messages", "arcs/events"},
	"arcs/work":          {"arcs/messages"},
	"caddymodule/routes": {"arcs", "caddymodule/gate", "caddymodule/host"},
}

// computation is all that the rules may import from outside themselves.
var computation = []string{
	"bytes", "cmp", "container/heap", "crypto/sha256", "crypto/subtle", "encoding/base64", "encoding/binary", "encoding/hex",
	"errors", "fmt", "iter", "maps", "math", "math/bits", "slices", "sort", "strconv", "strings", "time", "unicode", "unicode/utf8",
	"encoding/json", "github.com/tidwall/btree",
	// Its seed differs between nodes, but only decides where a name is indexed.
	"hash/maphash",
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }

// level returns the row of the layout that is closest around a folder, or -1.
func level(folder string) int {
	if row := slices.Index(layout, folder); row >= 0 || path.Dir(folder) == "." {
		return row
	}
	return level(path.Dir(folder))
}

// isState reports whether a folder is part of the deterministic state. Event filters are not, since a node runs them beside it.
func isState(folder string) bool {
	return level(folder) >= level("arcs") && !within(folder, "arcs/events/filter")
}

func mustNotKnow(from, to string) bool {
	for folder, unknown := range unknownTo {
		if within(from, folder) && !within(to, folder) && slices.ContainsFunc(unknown, func(other string) bool { return within(to, other) }) {
			return true
		}
	}
	return false
}

// objection says what is wrong with one file's import, if anything.
func objection(file, imported string) string {
	from, isTest := path.Dir(file), strings.HasSuffix(file, "_test.go")
	to, ours := path.Clean("."+strings.TrimPrefix(imported, module)), within(imported, module)
	switch {
	case level(from) < 0:
		return "its folder is not in the layout"
	case level(from) > level("caddymodule") && within(imported, "github.com/caddyserver"):
		return "nothing below caddymodule may know Caddy"
	case isState(from) && isTest && to == "arcs/store":
		// Tests of the state machine check that a snapshot's parts fit the store's limit.
	case within(to, "internal/testing") && isTest:
		// A package's tests may use rigs that are built on that package.
	case isTest && level(from) > level("protocol") && !isState(from) && within(to, "arcs"):
		// Such a rig is a whole node, so those tests see its other packages too.
	case within(to, "internal/testing") && !within(from, "internal/testing") && !within(from, "integration"):
		return "that package is only for tests"
	case ours && level(to) < level(from):
		return "imports point only down the layout"
	case !isTest && mustNotKnow(from, to):
		return "that package is none of its business"
	case isState(from) && !isTest && !slices.Contains(computation, imported) && (!ours || !isState(to)):
		return "the state does no I/O, and imports only what is listed as computation"
	}
	return ""
}

// TestImports reads every file, whatever its build constraints.
func TestImports(t *testing.T) {
	t.Parallel()
	checkout, seen := os.DirFS(h.Root(t)), map[int]bool{}
	h.Check(t, fs.WalkDir(checkout, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git"):
			return fs.SkipDir
		case path.Ext(file) != ".go":
			return nil
		}
		seen[level(path.Dir(file))] = true
		for _, imported := range importsOf(t, checkout, file) {
			if why := objection(file, imported); why != "" {
				t.Errorf("%s imports %s: %s", file, imported, why)
			}
		}
		return nil
	}))
	for i, row := range layout {
		if !seen[i] {
			t.Errorf("found no Go file in %s", row)
		}
	}
}

func importsOf(t *testing.T, checkout fs.FS, file string) (imports []string) {
	t.Helper()
	text, err := fs.ReadFile(checkout, file)
	h.Check(t, err)
	syntax, err := parser.ParseFile(token.NewFileSet(), file, text, parser.ImportsOnly)
	h.Check(t, err)
	for _, spec := range syntax.Imports {
		imported, err := strconv.Unquote(spec.Path.Value)
		h.Check(t, err)
		imports = append(imports, imported)
	}
	return imports
}

func TestWrongImportsAreNoticed(t *testing.T) {
	t.Parallel()
	for _, wrong := range []struct{ file, imported, why string }{
		{"arcs/store/file/a.go", module + "/arcs/engine", "only down"},
		{"arcs/engine/a_test.go", module + "/protocol", "only down"},
		{"arcs/a.go", module + "/arcs/store", "only down"},
		{"arcs/rules/a.go", module + "/arcs/work", "only down"},
		{"arcs/rules/a_test.go", module + "/arcs", "only down"},
		{"arcs/rules/queue/a.go", module + "/arcs/rules", "only down"},
		{"arcs/engine/a.go", module + "/arcs/node/seats", "only down"},
		{"arcs/backup/a.go", module + "/arcs/engine", "only down"},
		{"arcs/engine/a.go", module + "/arcs/work", "business"},
		{"arcs/node/seats/a.go", module + "/arcs/store", "business"},
		{"arcs/store/etcd/a.go", module + "/arcs/rules", "business"},
		{"caddymodule/routes/a.go", module + "/arcs/rules", "business"},
		{"caddymodule/a.go", module, "only down"},
		{"protocol/a.go", "github.com/caddyserver/caddy/v2", "know Caddy"},
		{"arcs/a.go", "os", "no I/O"},
		{"arcs/usage/a.go", "net/http", "no I/O"},
		{"arcs/a.go", module + "/arcs/events/filter", "no I/O"},
		{"arcs/a.go", module + "/internal/testing/testproc", "only for tests"},
		{"caddymodule/a.go", module + "/internal/testing/storetest", "only for tests"},
		{"elsewhere/a.go", "fmt", "not in the layout"},
	} {
		if got := objection(wrong.file, wrong.imported); !strings.Contains(got, wrong.why) {
			t.Errorf("%s imports %s: got %q, want %q", wrong.file, wrong.imported, got, wrong.why)
		}
	}
}
