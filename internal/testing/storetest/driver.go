package storetest

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Driver uses a Shared store as a node does, for tests of a server's faults.
type Driver struct {
	subject
	store.Shared
}

// Drive opens a handle on an empty store, which is closed with the test.
func Drive[C any](t *testing.T, open func(C) (store.Shared, error), config C) *Driver {
	t.Helper()
	shared, err := open(config)
	d := &Driver{subject{t: t, store: shared}, shared}
	d.must(err)
	t.Cleanup(d.close)
	return d
}

// Reopen goes on through another handle, which must reach the same log.
func (d *Driver) Reopen(open func() (store.Shared, error)) {
	d.t.Helper()
	d.close()
	shared, err := open()
	d.must(err)
	d.store, d.Shared = shared, shared
	d.verify()
}

// Next returns the index after the batches that Add has appended.
func (d *Driver) Next() uint64 { return d.last() + 1 }

// Add appends a batch of some size, and fails the test at any error.
func (d *Driver) Add(size int) {
	d.t.Helper()
	d.append(noise(size))
}

// AddEventually tries until a batch is in the log, and checks all before it.
func (d *Driver) AddEventually() {
	d.t.Helper()
	batch := noise(int(d.Next()))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := d.Append(d.t.Context(), d.Next(), batch)
		if err == nil || errors.Is(err, store.ErrConflict) {
			break
		}
		if time.Now().After(deadline) {
			d.t.Fatalf("gave up appending: %v", err)
		}
	}
	d.batches = append(d.batches, batch)
	d.verify()
}

// Snapshot saves one of the whole log, with a part of some size.
func (d *Driver) Snapshot(size int) {
	d.t.Helper()
	d.save(d.last(), noise(size))
}

// WantRead expects an error from a read or, with nil, the batches that were added.
func (d *Driver) WantRead(index uint64, want error) {
	d.t.Helper()
	d.want(d.read(index), want)
}

// WantLayout writes three batches and two snapshots, and then expects a text from
// dump, which lists all that the server holds. UPLOAD stands for a snapshot's random ID.
func (d *Driver) WantLayout(want string, dump func() string) {
	d.t.Helper()
	for _, batch := range []string{"one", "two", "three"} {
		d.append([]byte(batch))
	}
	d.save(1, []byte("older"))
	d.save(2, []byte("first"), []byte("second"))
	if got := regexp.MustCompile(`[A-Z2-7]{26,}`).ReplaceAllString(dump(), "UPLOAD"); got != want {
		d.t.Errorf("the server holds%s\nwant%s", got, want)
	}
}

// WantRefusal expects the next append to fail with a text, and returns the error.
func (d *Driver) WantRefusal(mention string) error {
	d.t.Helper()
	err := d.Append(d.t.Context(), d.Next(), noise(int(d.Next())))
	if err == nil || errors.Is(err, store.ErrConflict) || !strings.Contains(err.Error(), mention) {
		d.t.Fatalf("got error %v, want one with %q", err, mention)
	}
	return err
}
