//go:build ci && !race

// Listing another platform's packages downloads its libraries into the module cache,
// so only .ci/run runs this test. The race detector would only slow it down.

package source

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// TestTypeChecksOnEachPlatform checks the project, its tests and its libraries
// as a release would build them. That takes seconds, where go build or go vet
// would spend minutes on each platform to generate code for all of Caddy.
func TestTypeChecksOnEachPlatform(t *testing.T) {
	t.Parallel()
	for _, platform := range []string{"linux/arm64", "darwin/arm64", "windows/amd64"} {
		t.Run(platform, func(t *testing.T) {
			system, architecture, _ := strings.Cut(platform, "/")
			checked, files := map[string]*types.Package{"unsafe": types.Unsafe}, token.NewFileSet()
			for _, p := range listPackages(t, system, architecture) {
				// The main package of a test is generated.
				if p.ImportPath == "unsafe" || strings.HasSuffix(p.ImportPath, ".test") {
					continue
				}
				config := types.Config{
					Importer:         importer{checked, p.ImportMap},
					Sizes:            types.SizesFor("gc", architecture),
					IgnoreFuncBodies: p.Standard,
				}
				// A package that is built for a test has " [name.test]" after its path.
				path, _, _ := strings.Cut(p.ImportPath, " ")
				result, err := config.Check(path, files, p.parse(t, files), nil)
				h.Check(t, err)
				checked[p.ImportPath] = result
			}
			if checked[module+"/xcaddy"] == nil {
				t.Fatal("the binary was not among the packages")
			}
		})
	}
}

// listedPackage is part of what go list prints.
type listedPackage struct {
	ImportPath, Dir string
	Standard        bool
	GoFiles         []string
	ImportMap       map[string]string
}

// listPackages returns each package after those that it imports.
func listPackages(t *testing.T, system, architecture string) (packages []listedPackage) {
	t.Helper()
	list := h.Command(t, "go", "list", "-deps", "-test", "-tags=ci,nobadger,nomysql,nopgx", "-json=ImportPath,Dir,Standard,GoFiles,ImportMap", "./...")
	list.Dir, list.Stderr = h.Root(t), os.Stderr
	list.Env = append(list.Env, "GOOS="+system, "GOARCH="+architecture, "CGO_ENABLED=0")
	output, err := list.Output()
	h.Check(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p listedPackage
		h.Check(t, decoder.Decode(&p))
		packages = append(packages, p)
	}
	return packages
}

func (p listedPackage) parse(t *testing.T, files *token.FileSet) (syntax []*ast.File) {
	t.Helper()
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(files, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		h.Check(t, err)
		syntax = append(syntax, file)
	}
	return syntax
}

// importer finds one package's imports among those already checked.
type importer struct {
	checked map[string]*types.Package
	renamed map[string]string
}

func (i importer) Import(path string) (*types.Package, error) {
	if actual, ok := i.renamed[path]; ok {
		path = actual
	}
	return i.checked[path], nil
}
