package storetest

import (
	"context"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// Handle returns the memory as one of the nodes that share it sees it.
func (m *Memory) Handle() store.Shared { return handle{m} }

// Disconnect has every Watch report that it may have missed a batch.
func (m *Memory) Disconnect() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disconnections++
	m.announce()
}

func (m *Memory) announce() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

type handle struct{ *Memory }

func (h handle) Watch(ctx context.Context, heard func(uint64, []byte)) {
	for known := -1; ; {
		h.mu.Lock()
		if h.changed == nil {
			h.changed = make(chan struct{})
		}
		changed, index := h.changed, h.last()
		if known != h.disconnections {
			known, index = h.disconnections, 0
		}
		h.mu.Unlock()
		heard(index, nil)
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
