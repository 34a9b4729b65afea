package caddymodule

import (
	"os"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func TestFailedReloadMakesNoStore(t *testing.T) {
	directory := workspace(t)
	live := config{directory: "leases"}.load(t)
	config{directory: "late/leases", failLate: true}.loadFails(t, "config loader")
	// Apps start in random order, so arcs has started in only some of these.
	for range 20 {
		config{directory: "new/leases", failStart: true}.loadFails(t, "the probe failed")
	}
	if made, err := os.ReadDir(directory); err != nil || len(made) != 1 {
		t.Errorf("the directory has %v, %v; want only the live store", made, err)
	}
	live.bind(t, "alice", rules.Success)
}
