package nodetest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// Network tells nodes of each other's batches.
type Network struct {
	mu       sync.Mutex
	watchers map[*Disk]func(uint64, []byte)
	// Deaf drops every notice, as a pooler in front of PostgreSQL does.
	Deaf bool
	// Carries puts each batch in its notice, as etcd does.
	Carries bool
}

// link is a node's way to a shared store.
type link struct{ *Disk }

func (l link) Append(ctx context.Context, index uint64, batch []byte) error {
	err := l.Disk.Append(ctx, index, batch)
	n := l.rig.Network
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, heard := range n.watchers {
		switch {
		case err != nil || n.Deaf:
		case n.Carries:
			heard(index, slices.Clone(batch))
		default:
			heard(index, nil)
		}
	}
	return err
}

func (l link) Watch(ctx context.Context, heard func(uint64, []byte)) {
	n := l.rig.Network
	n.mu.Lock()
	if n.watchers == nil {
		n.watchers = map[*Disk]func(uint64, []byte){}
	}
	n.watchers[l.Disk] = heard
	n.mu.Unlock()
	<-ctx.Done()
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.watchers, l.Disk)
}

// WithCluster starts two nodes whose wall clocks disagree by hours, on each kind of network.
func WithCluster(t *testing.T, test func(a, b *Rig)) {
	for _, carries := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			a := &Rig{T: t, Data: storetest.NewMemory(), Network: &Network{Carries: carries}}
			b := &Rig{T: t, Data: a.Data, Network: a.Network}
			b.WallStep.Store(int64(5 * time.Hour))
			for _, r := range []*Rig{a, b} {
				r.Start()
				defer r.Stop()
			}
			test(a, b)
		})
	}
}
