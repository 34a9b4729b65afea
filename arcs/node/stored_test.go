package node_test

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/file"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// dataSets has a directory for each. docs/contributing/formats.md says what is in one.
const dataSets = "testdata/stored"

// openedAt is the wall time of which every expected.txt speaks.
var openedAt = time.Date(2026, 1, 1, 12, 2, 30, 0, time.UTC)

// dataSet is a directory with one state in three forms, and that state as text.
type dataSet string

var storeArchives = []string{"store.zip", "imported.zip"}

func TestKeptDataOpensWhole(t *testing.T) {
	for _, set := range keptDataSets(t) {
		t.Run(filepath.Base(string(set)), set.check)
	}
}

func keptDataSets(t *testing.T) (sets []dataSet) {
	entries, err := os.ReadDir(dataSets)
	nodetest.NoError(t, err)
	for _, entry := range entries {
		if entry.IsDir() {
			sets = append(sets, dataSet(filepath.Join(dataSets, entry.Name())))
		}
	}
	if len(sets) == 0 {
		t.Fatalf("%s has no data set", dataSets)
	}
	return sets
}

func (d dataSet) check(t *testing.T) {
	for _, archive := range storeArchives {
		t.Run(archive, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := instantRig(t, d.openCopy(t, archive))
				r.Start()
				defer r.Stop()
				d.compare(r)
			})
		})
	}
	t.Run("export", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := instantRig(t, storetest.NewMemory())
			r.Start()
			defer r.Stop()
			importAll(r, d.read(t, "export"))
			d.compare(r)
		})
	})
}

// compare judges only the sections that the data set has, so that describe can gain more.
func (d dataSet) compare(r *nodetest.Rig) {
	got, want := sectionsOf(describe(r)), sectionsOf(string(d.read(r.T, "expected.txt")))
	if len(want) == 0 {
		r.Fatalf("%s expects nothing", d)
	}
	for heading, lines := range want {
		if !slices.Equal(lines, got[heading]) {
			r.Errorf("This build reads %q of %s otherwise than it was written. Fix the build, not the data.\n%s", heading, d, difference(lines, got[heading]))
		}
	}
}

// difference lists the lines that only one side has.
func difference(want, got []string) string {
	only := func(these, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(others, line) }), "\n\t")
	}
	if missing, extra := only(want, got), only(got, want); missing+extra != "" {
		return "Missing:\n\t" + missing + "\nUnexpected:\n\t" + extra
	}
	return "The order differs:\n\t" + strings.Join(got, "\n\t")
}

func sectionsOf(text string) map[string][]string {
	sections := map[string][]string{}
	for _, section := range strings.Split("\n"+text, "\n# ")[1:] {
		lines := strings.Split(strings.TrimSpace(section), "\n")
		sections[lines[0]] = lines[1:]
	}
	return sections
}

func (d dataSet) read(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(string(d), name))
	nodetest.NoError(t, err)
	return data
}

func (d dataSet) openCopy(t *testing.T, archive string) *file.Store {
	files, err := zip.OpenReader(filepath.Join(string(d), archive))
	nodetest.NoError(t, err)
	defer files.Close()
	dir := t.TempDir()
	nodetest.NoError(t, os.CopyFS(dir, files))
	return openFileStore(t, dir)
}

func openFileStore(t *testing.T, dir string) *file.Store {
	s, err := file.Open(dir)
	nodetest.NoError(t, err)
	return s
}

// instantRig has a disk that takes no time, so that times do not depend on batching.
func instantRig(t *testing.T, data store.Store) *nodetest.Rig {
	r := &nodetest.Rig{T: t, Data: data, Latency: -1}
	setWall(r, openedAt)
	return r
}

func setWall(r *nodetest.Rig, to time.Time) { r.WallStep.Store(int64(time.Until(to))) }

func importAll(r *nodetest.Rig, file []byte) {
	export, err := backup.Read(bytes.NewReader(file), "")
	nodetest.NoError(r.T, err)
	nodetest.NoError(r.T, r.Import(export.Steps()))
}

func exportAll(r *nodetest.Rig) []byte {
	var export bytes.Buffer
	nodetest.NoError(r.T, r.Node.Export(&export, ""))
	return export.Bytes()
}
