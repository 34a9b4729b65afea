package storetest

import (
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

func TestMemoryConforms(t *testing.T) {
	Run(t, func(*testing.T) Opener {
		memory := NewMemory()
		return func() (store.Store, error) { return memory, nil }
	})
}

func TestHandlesConform(t *testing.T) {
	memories := map[string]*Memory{}
	RunShared(t, Server{
		Open: func(prefix string) (store.Shared, error) {
			if memories[prefix] == nil {
				memories[prefix] = NewMemory()
			}
			return memories[prefix].Handle(), nil
		},
		Disconnect: func() {
			for _, memory := range memories {
				memory.Disconnect()
			}
		},
		Parts: func(prefix string) int { return len(memories[prefix].parts) },
	})
}

func TestMemoryIsNotShared(t *testing.T) {
	if _, shared := store.Store(NewMemory()).(store.Shared); shared {
		t.Error("an engine would take a plain Memory for a cluster's store")
	}
}
