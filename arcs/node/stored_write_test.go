package node_test

import (
	"archive/zip"
	"bytes"
	"context"
	"flag"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

var newDataSet = flag.String("keep", "", "keep what TestNewDataSet writes, under this new `name` in "+dataSets)

func TestNewDataSet(t *testing.T) {
	set := dataSet(t.TempDir())
	synctest.Test(t, set.write)
	synctest.Test(t, set.writeImported)
	set.check(t)
	if missing := uncovered(t, set); len(missing) > 0 {
		t.Errorf("Extend stored_script_test.go, which leaves out: %s", strings.Join(missing, ", "))
	}
	if *newDataSet == "" || t.Failed() {
		return
	}
	kept := filepath.Join(dataSets, *newDataSet)
	if err := os.Mkdir(kept, 0o777); err != nil {
		t.Fatalf("%v: a data set is never rewritten, so choose a new name", err)
	}
	nodetest.NoError(t, os.CopyFS(kept, os.DirFS(string(set))))
}

// write takes expected.txt from an engine that has never read what it stored.
func (d dataSet) write(t *testing.T) {
	dir := t.TempDir()
	r := instantRig(t, openFileStore(t, dir))
	r.SnapshotBytes = 64 << 10
	// A clock that is ahead at first leaves its own record. It also puts the fences
	// above those that an import at openedAt skips to, so every form has the same.
	setWall(r, openedAt.Add(24*time.Hour))
	r.Start()
	defer r.Stop()
	importAll(r, exportAll(r))
	inSnapshot := author{r, "snapshot"}
	inSnapshot.expect(rules.Refused, toFeed(arcs.Unsubscribe, events.Args{}))
	author{r, "ledger"}.expect(rules.Success, arcs.Command{Op: arcs.Configure, Settings: &arcs.Settings{Ledger: true}})
	setWall(r, openedAt.Add(-3*time.Hour).Truncate(time.Hour))

	inSnapshot.useEverything()
	author{r, "crowd"}.crowd()
	// The batch after a large one asks for the snapshot.
	inSnapshot.expect(rules.NoSuchUser, save("nobody", "padding", strings.Repeat(" ", r.SnapshotBytes), ""), nodetest.CheckIn("nobody"))
	synctest.Wait()
	author{r, "log"}.useEverything()

	// Opening a store is an outage, so this engine has one too.
	setWall(r, openedAt)
	outage(r)
	setWall(r, openedAt)
	d.archive(t, "store.zip", dir)
	d.put(t, "export", exportAll(r))
	d.put(t, "expected.txt", []byte(describe(r)))
}

// logOnly keeps in the log the batch that asks for a snapshot.
type logOnly struct{ store.Store }

func (logOnly) SaveSnapshot(context.Context, uint64, iter.Seq2[[]byte, error]) error {
	return nodetest.ErrDisk
}

// writeImported is a cluster's node, whose batches have keys of their own.
func (d dataSet) writeImported(t *testing.T) {
	dir := t.TempDir()
	r := instantRig(t, logOnly{openFileStore(t, dir)})
	r.Network, r.SnapshotBytes = new(nodetest.Network), 1
	r.Start()
	importAll(r, d.read(t, "export"))
	r.Expect(rules.NoSuchUser, changed(nodetest.CheckIn("nobody"), func(c *arcs.Command) { c.Application = "log" }))
	r.Stop()
	d.archive(t, "imported.zip", dir)
}

// outage returns at the instant of the first batch after it.
func outage(r *nodetest.Rig) {
	synctest.Wait()
	r.SetFault(nodetest.FailBefore)
	time.Sleep(10*time.Second - time.Millisecond)
	r.SetFault(nodetest.NoFault)
	_, nextBatch := r.Events("", 0)
	<-nextBatch
	synctest.Wait()
}

// archive compresses a store, whose segments are megabytes of zeros.
func (d dataSet) archive(t *testing.T, name, dir string) {
	entries, err := os.ReadDir(dir)
	nodetest.NoError(t, err)
	files := fstest.MapFS{}
	for _, entry := range entries {
		if entry.Name() != "lock" {
			files[entry.Name()] = &fstest.MapFile{Data: dataSet(dir).read(t, entry.Name()), Mode: 0o600, ModTime: openedAt}
		}
	}
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	nodetest.NoError(t, w.AddFS(files))
	nodetest.NoError(t, w.Close())
	d.put(t, name, data.Bytes())
}

func (d dataSet) put(t *testing.T, name string, data []byte) {
	nodetest.NoError(t, os.WriteFile(filepath.Join(string(d), name), data, 0o600))
}
