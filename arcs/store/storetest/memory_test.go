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
