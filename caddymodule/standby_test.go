package caddymodule

import (
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/file"
)

func TestFailedReloadWritesNothingToAStoppedStore(t *testing.T) {
	workspace(t)
	running, err := config{directory: "stopped"}.load(t).app.Node(t.Context())
	check(t, err)
	// Time is recorded only while someone with a threshold is current.
	_, err = running.Calls.Do(t.Context(), arcs.Command{Op: arcs.Begin, Application: "default", User: "alice", Given: rules.GivenThreshold, Terms: rules.Terms{Threshold: 3600}})
	check(t, err)
	config{directory: "live"}.load(t)
	batches := func() (n int) {
		stopped, err := file.Open("stopped")
		check(t, err)
		defer stopped.Close()
		check(t, stopped.Read(t.Context(), 1, func(uint64, []byte) error { n++; return nil }))
		return n
	}
	before := batches()
	// Apps start in random order, so arcs has started in only some of these.
	for range 30 {
		config{directory: "stopped", failStart: true}.loadFails(t, "the probe failed")
	}
	if after := batches(); after != before {
		t.Errorf("the log grew from %d batches to %d", before, after)
	}
}
