package file

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// image is the files of a store, by name, without the lock.
type image map[string][]byte

func readImage(t *testing.T, dir string) image {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := image{}
	for _, entry := range entries {
		if name := entry.Name(); name != lockName {
			files[name], err = os.ReadFile(filepath.Join(dir, name))
			must(t, err)
		}
	}
	return files
}

// restore makes dir hold just these files.
func (files image) restore(t *testing.T, dir string) {
	t.Helper()
	present := readImage(t, dir)
	for name, data := range present {
		if want, ok := files[name]; !ok || !bytes.Equal(data, want) {
			must(t, os.Remove(filepath.Join(dir, name)))
			delete(present, name)
		}
	}
	for name, data := range files {
		if _, ok := present[name]; !ok {
			must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
	}
}

func (files image) with(name string, data []byte) image {
	changed := maps.Clone(files)
	changed[name] = data
	return changed
}

func segmentName(number uint64) string { return new(Store).segmentPath(number) }

// unsyncedDisk spares the time of syncs where a test does not depend on them.
type unsyncedDisk struct{ osDisk }

type unsyncedFile struct{ writer }

func (d unsyncedDisk) open(path string, flag int) (writer, error) {
	f, err := d.osDisk.open(path, flag)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{f}, nil
}

func (unsyncedDisk) syncDir(string) error { return nil }
func (unsyncedFile) sync() error          { return nil }

func openSmall(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := open(dir, unsyncedDisk{}, smallSegment)
	must(t, err)
	return s
}

// kill ends a store as the death of its process would.
func kill(t *testing.T, s *Store) {
	t.Helper()
	_ = s.awaitSpare()
	s.closeFile()
	must(t, s.lock.Unlock())
}

func wantContents(t *testing.T, s *Store, want [][]byte) {
	t.Helper()
	got, err := contents(t, s)
	must(t, err)
	if !sameBatches(got, want) {
		t.Fatalf("the store holds %d batches, which are not the %d expected", len(got), len(want))
	}
}

// fakeDisk treats a real directory as the page cache, and keeps track of what
// would survive a power loss. It serves one goroutine at a time.
type fakeDisk struct {
	osDisk
	dir             string
	random          *rand.Rand
	before          func(step string) error // an error fails the step
	cached, durable map[string]*inode
}

type inode struct {
	cached, durable []byte
	dirty           []int // offsets of sectors
}

type fakeFile struct {
	writer
	disk *fakeDisk
	node *inode
}

func newFakeDisk(dir string, seed uint64) *fakeDisk {
	return &fakeDisk{
		dir:    dir,
		random: rand.New(rand.NewPCG(seed, 0)),
		before: func(string) error { return nil },
		cached: map[string]*inode{},
	}
}

func (d *fakeDisk) coin() bool { return d.random.IntN(2) == 0 }

func (d *fakeDisk) open(path string, flag int) (writer, error) {
	if err := d.before("open"); err != nil {
		return nil, err
	}
	f, err := d.osDisk.open(path, flag)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(path)
	if flag&os.O_TRUNC != 0 {
		d.cached[name] = &inode{}
	}
	return &fakeFile{f, d, d.cached[name]}, nil
}

func (d *fakeDisk) rename(from, to string) error {
	if err := d.before("rename"); err != nil {
		return err
	}
	d.cached[filepath.Base(to)] = d.cached[filepath.Base(from)]
	delete(d.cached, filepath.Base(from))
	return os.Rename(from, to)
}

func (d *fakeDisk) remove(path string) error {
	if err := d.before("remove"); err != nil {
		return err
	}
	delete(d.cached, filepath.Base(path))
	return os.Remove(path)
}

func (d *fakeDisk) syncDir(dir string) error {
	if dir != d.dir {
		return nil
	}
	if err := d.before("syncDir"); err != nil {
		return err
	}
	d.durable = maps.Clone(d.cached)
	return nil
}

// WriteAt writes only the first half when it fails, in whole sectors.
func (f *fakeFile) WriteAt(data []byte, offset int64) (int, error) {
	fault := f.disk.before("write")
	start := int(offset)
	if fault != nil {
		data = data[:max(0, (start+len(data)/2)/sectorBytes*sectorBytes-start)]
	}
	f.node.cached = overwrite(f.node.cached, start, data)
	for at := start; at < start+len(data); at += sectorRoom(at) {
		f.node.dirty = append(f.node.dirty, at-at%sectorBytes)
	}
	n, err := f.writer.WriteAt(data, offset)
	return n, errors.Join(fault, err)
}

// sync fails as Linux does: some sectors are lost, yet all are marked clean.
func (f *fakeFile) sync() error {
	fault := f.disk.before("sync")
	f.node.durable = f.node.flushed(func() bool { return fault == nil || f.disk.coin() })
	f.node.dirty = nil
	return fault
}

func (n *inode) flushed(persist func() bool) []byte {
	data := bytes.Clone(n.durable)
	for _, at := range n.dirty {
		if persist() {
			data = overwrite(data, at, n.cached[at:min(at+sectorBytes, len(n.cached))])
		}
	}
	return data
}

func overwrite(file []byte, offset int, data []byte) []byte {
	file = append(file, make([]byte, max(0, offset+len(data)-len(file)))...)
	copy(file[offset:], data)
	return file
}

// afterPowerLoss returns the durable files, with any of the unsynced sectors and
// directory entries for which persist says so.
func (d *fakeDisk) afterPowerLoss(persist func() bool) image {
	names := slices.AppendSeq(slices.Collect(maps.Keys(d.cached)), maps.Keys(d.durable))
	slices.Sort(names)
	files := image{}
	for _, name := range slices.Compact(names) {
		node := d.durable[name]
		if persist() {
			node = d.cached[name]
		}
		if node != nil {
			files[name] = node.flushed(persist)
		}
	}
	return files
}
