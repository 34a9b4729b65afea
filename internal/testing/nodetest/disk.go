package nodetest

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Fault is what goes wrong with one call of the store.
type Fault int

// The faults. Each says whether the call fails before or after it has taken effect.
const (
	NoFault Fault = iota
	FailBefore
	FailAfter
	CrashBefore
	CrashAfter
	Hang
)

// How long a call of the store takes, usually and when it hangs.
const (
	DiskLatency = time.Millisecond
	HangTime    = 20 * time.Second
)

// ErrDisk is the error of a planned fault.
var ErrDisk = errors.New("disk error")

// Disk is one process's way to the stored data. After a crash, nothing more
// reaches the data through it.
type Disk struct {
	store.Store
	rig     *Rig
	Crashed atomic.Bool
}

func (d *Disk) step(work func() error) error {
	time.Sleep(cmp.Or(d.rig.Latency, DiskLatency))
	if d.Crashed.Load() {
		return ErrDisk
	}
	f := d.rig.nextFault()
	if f == Hang {
		time.Sleep(HangTime)
	}
	var err error
	if f != FailBefore && f != CrashBefore && !d.Crashed.Load() {
		err = work()
	}
	if f == CrashBefore || f == CrashAfter {
		d.Crashed.Store(true)
	}
	if f != NoFault && f != Hang || d.Crashed.Load() {
		return ErrDisk
	}
	return err
}

// Append counts the call, and may fail as planned.
func (d *Disk) Append(ctx context.Context, index uint64, batch []byte) error {
	d.rig.Appends.Add(1)
	return d.step(func() error { return d.Store.Append(ctx, index, batch) })
}

// Read counts the call, and may fail as planned.
func (d *Disk) Read(ctx context.Context, from uint64, each func(uint64, []byte) error) error {
	d.rig.Reads.Add(1)
	return d.step(func() error { return d.Store.Read(ctx, from, each) })
}

// SaveSnapshot may fail as planned.
func (d *Disk) SaveSnapshot(ctx context.Context, index uint64, chunks iter.Seq2[[]byte, error]) error {
	return d.step(func() error { return d.Store.SaveSnapshot(ctx, index, chunks) })
}

// LoadSnapshot may fail as planned.
func (d *Disk) LoadSnapshot(ctx context.Context, each func([]byte) error) (index uint64, err error) {
	err = d.step(func() (err error) {
		index, err = d.Store.LoadSnapshot(ctx, each)
		return err
	})
	return index, err
}
