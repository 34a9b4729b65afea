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
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// snapshotOnly is a store with nothing but a snapshot of these chunks.
type snapshotOnly struct {
	store.Store
	chunks [][]byte
}

func (s snapshotOnly) LoadSnapshot(_ context.Context, each func([]byte) error) (uint64, error) {
	for _, chunk := range s.chunks {
		if err := each(chunk); err != nil {
			return 0, err
		}
	}
	return 1, nil
}

func restored(chunks [][]byte) (*arcs.State, error) {
	e := Engine{store: snapshotOnly{chunks: chunks}}
	s, _, err := e.readSnapshot(context.Background())
	return s, err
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
			b, err := decodeBatch(uint64(i+1), data, nil)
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
	file := []byte(exportName + exportVersion)
	for _, record := range records {
		file = append(binary.BigEndian.AppendUint32(file, uint32(len(record))), record...)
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
		sizes, checkErr := CheckExport(bytes.NewReader(file))
		backup, err := ReadExport(bytes.NewReader(file), "")
		if err != nil {
			if !errors.Is(err, ErrBadExport) {
				t.Fatalf("the refusal is %v", err)
			}
			return
		}
		// Reading drops the resources that nobody holds or waits for.
		agree := func(checked, read arcs.Totals) bool {
			read.Pools = max(read.Pools, checked.Pools)
			return checked == read
		}
		if checkErr != nil || !maps.EqualFunc(sizes, backup.Applications, agree) {
			t.Fatalf("checking gives %v, %v; reading gives %v", sizes, checkErr, backup.Applications)
		}
		synctest.Test(t, func(t *testing.T) { checkUsable(t, importedAndRestarted(t, backup)) })
	})
}

func importedAndRestarted(t *testing.T, backup *Backup) *arcs.State {
	log := storetest.NewMemory()
	var file bytes.Buffer
	for _, use := range []func(*Engine) error{
		func(e *Engine) error { return e.Import(backup) },
		func(e *Engine) error { return e.Export(&file, "") },
	} {
		e, err := Open(t.Context(), log, Options{Observer: deaf{}})
		if err == nil {
			err = errors.Join(use(e), e.Close())
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	again, err := ReadExport(bytes.NewReader(file.Bytes()), "")
	if err != nil {
		t.Fatal(err)
	}
	records := make([][]byte, len(again.records))
	for i := range records {
		if records[i], err = again.record(i); err != nil {
			t.Fatal(err)
		}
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
func (deaf) Refused(_, _ string)     {}
func (deaf) StoreFailed(error)       {}
func (deaf) StoreRecovered()         {}
func (deaf) SnapshotFailed(error)    {}

// The usage history would never finish closing its rows up to such a date.
func TestBatchFromAnImpossibleDateIsRefused(t *testing.T) {
	data, err := encode(new(encoder), &batch{Index: 1, Moment: arcs.Moment{Wall: 1 << 62}})
	if err == nil {
		_, err = decodeBatch(1, data, nil)
	}
	if !errors.Is(err, store.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestStoredResourceWithNoNameHidesNobodyFromInfo(t *testing.T) {
	s := replay(arcs.NewState(), &batch{Commands: []arcs.Command{{Op: arcs.Begin, User: "a"}, {Op: arcs.Begin, User: "b"}, {Op: arcs.Bind, User: "b"}}})
	if users := slices.Collect(s.Report("", "", "", 0).Users); len(users) != 2 {
		t.Errorf("Info lists %v", users)
	}
}

func TestExportOfAnApplicationWithNoNameIsCounted(t *testing.T) {
	s := replay(arcs.NewState(), &batch{Commands: []arcs.Command{{Op: arcs.Begin, User: "a"}}})
	sizes, err := CheckExport(bytes.NewReader(exportOf(sealed(unsealed(t, s.Snapshot()), nil), nil, 0)))
	if err != nil || sizes[""].Users != 1 {
		t.Errorf("got %v, %v", sizes, err)
	}
}
