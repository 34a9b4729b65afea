package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// snapshotOnly is a store with nothing but a snapshot of these parts.
type snapshotOnly struct {
	store.Store
	parts [][]byte
}

func (s snapshotOnly) LoadSnapshot(_ context.Context, each func([]byte) error) (uint64, error) {
	for _, part := range s.parts {
		if err := each(part); err != nil {
			return 0, err
		}
	}
	return 1, nil
}

func restored(parts [][]byte) (*arcs.State, error) {
	r, _, err := readSnapshot(context.Background(), snapshotOnly{parts: parts})
	if err != nil {
		return nil, err
	}
	return r.state, nil
}

func checkRefusal(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewer) {
		t.Fatalf("the refusal is %v", err)
	}
}

func addSeeds(f *testing.F, sequence []byte) {
	f.Add(sequence, []byte{})
	f.Add(sequence, []byte{0, 30, 200})
	f.Add(sequence, []byte{0, 70, 3, 0, 120, 62, 1, 2, 130})
}

func scriptedSnapshot(tb testing.TB) []byte {
	return unsealed(tb, replay(arcs.NewState(), scriptedLog()...).Snapshot())
}

// FuzzSnapshot checks that a snapshot is either refused or gives a state that works.
func FuzzSnapshot(f *testing.F) {
	addSeeds(f, scriptedSnapshot(f))
	f.Fuzz(func(t *testing.T, sequence, edits []byte) {
		if s, err := restored(sealed(sequence, edits)); err != nil {
			checkRefusal(t, err)
		} else {
			checkUsable(t, s)
		}
	})
}

// FuzzBatch checks that a log is either refused or gives a state that works.
func FuzzBatch(f *testing.F) {
	addSeeds(f, unsealed(f, slices.Values(scriptedLog())))
	f.Fuzz(func(t *testing.T, sequence, edits []byte) {
		s := arcs.NewState()
		for i, data := range sealed(sequence, edits) {
			b, err := record.DecodeBatch(uint64(i+1), data, nil)
			if err != nil {
				checkRefusal(t, err)
				return
			}
			replay(s, b)
		}
		checkUsable(t, s)
	})
}

// exportOf frames records, lets a patch change the framing, and adds the right digest.
func exportOf(records [][]byte, patch []byte, at uint16) []byte {
	file := []byte("caddy-arcs export 1\n")
	for _, data := range records {
		file = append(binary.BigEndian.AppendUint32(file, uint32(len(data))), data...)
	}
	file = append(file, 0, 0, 0, 0)
	copy(file[int(at)%len(file):], patch)
	digest := sha256.Sum256(file)
	return append(file, digest[:]...)
}

// FuzzExport checks that a file is either refused, or imports into a store that
// then restarts, exports and works.
func FuzzExport(f *testing.F) {
	f.Add(scriptedSnapshot(f), []byte{}, []byte{}, uint16(0))
	f.Add(scriptedSnapshot(f), []byte{0, 30, 200, 0, 120, 62}, []byte{}, uint16(0))
	f.Add(scriptedSnapshot(f), []byte{}, []byte{0xff}, uint16(20))
	f.Fuzz(func(t *testing.T, sequence, edits, patch []byte, at uint16) {
		file := exportOf(sealed(sequence, edits), patch, at)
		sizes, checkErr := backup.Check(bytes.NewReader(file))
		read, err := backup.Read(bytes.NewReader(file), "")
		if err != nil {
			if !errors.Is(err, backup.ErrBadExport) {
				t.Fatalf("the refusal is %v", err)
			}
			return
		}
		// Reading drops the resources that nobody holds or waits for.
		agree := func(checked, read arcs.Totals) bool {
			read.Pools = max(read.Pools, checked.Pools)
			return checked == read
		}
		if checkErr != nil || !maps.EqualFunc(sizes, read.Applications, agree) {
			t.Fatalf("checking gives %v, %v; reading gives %v", sizes, checkErr, read.Applications)
		}
		synctest.Test(t, func(t *testing.T) { checkUsable(t, importedAndRestarted(t, read)) })
	})
}

func importedAndRestarted(t *testing.T, read *backup.Backup) *arcs.State {
	log := storetest.NewMemory()
	var file bytes.Buffer
	for _, use := range []func(*Engine) error{
		func(e *Engine) error { return e.Import(read.Steps()) },
		func(e *Engine) error {
			parts, err := e.Snapshot()
			if err != nil {
				return err
			}
			return backup.Write(&file, parts, "")
		},
	} {
		e, err := Open(t.Context(), log, deaf{}, Options{})
		if err == nil {
			err = errors.Join(use(e), e.Close())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	again, err := backup.Read(bytes.NewReader(file.Bytes()), "")
	if err != nil {
		t.Fatal(err)
	}
	var records [][]byte
	for step, err := range again.Steps() {
		if err != nil {
			t.Fatal(err)
		}
		records = append(records, step.Record)
	}
	s, err := restored(records)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

type deaf struct{}

func (deaf) Changed([]arcs.Event)    {}
func (deaf) Committed(time.Duration) {}
func (deaf) StoreFailed(error)       {}
func (deaf) StoreRecovered()         {}
func (deaf) SnapshotFailed(error)    {}

func TestStoredResourceWithNoNameHidesNobodyFromInfo(t *testing.T) {
	s := replay(arcs.NewState(), &record.Batch{Commands: []arcs.Command{{Op: arcs.Begin, User: "a"}, {Op: arcs.Begin, User: "b"}, {Op: arcs.Bind, User: "b"}}})
	if users := slices.Collect(s.View("", clock.Moment{}).Report("", "").Users); len(users) != 2 {
		t.Errorf("Info lists %v", users)
	}
}

func TestExportOfAnApplicationWithNoNameIsCounted(t *testing.T) {
	s := replay(arcs.NewState(), &record.Batch{Commands: []arcs.Command{{Op: arcs.Begin, User: "a"}}})
	sizes, err := backup.Check(bytes.NewReader(exportOf(sealed(unsealed(t, s.Snapshot()), nil), nil, 0)))
	if err != nil || sizes[""].Users != 1 {
		t.Errorf("got %v, %v", sizes, err)
	}
}
