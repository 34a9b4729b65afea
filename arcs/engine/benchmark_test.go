package engine_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/file"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

type unobserved struct{}

func (unobserved) Changed([]arcs.Event)    {}
func (unobserved) StoreFailed(error)       {}
func (unobserved) StoreRecovered()         {}
func (unobserved) SnapshotFailed(error)    {}
func (unobserved) Committed(time.Duration) {}
func (unobserved) Refused(_, _ string)     {}

func openFile(b *testing.B, directory string) *node.Node {
	s, err := file.Open(directory)
	if err != nil {
		b.Fatal(err)
	}
	e, err := node.Open(b.Context(), s, unobserved{}, engine.Options{})
	if err != nil {
		b.Fatal(err)
	}
	return e
}

// BenchmarkRestart runs from opening a store to the first answer.
func BenchmarkRestart(b *testing.B) {
	const holders = 200_000
	directory := b.TempDir()
	e := openFile(b, directory)
	for n := 0; n < holders; {
		var calls []arcs.Call
		for ; len(calls) < 100; n++ {
			user := fmt.Sprintf("user-%07d", n)
			calls = append(calls, arcs.Call{Command: nodetest.Begin(user, 600)}, arcs.Call{Command: nodetest.Bind(user, "pool", holders)})
		}
		if _, err := e.Calls.Run(b.Context(), calls); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		b.StopTimer()
		_ = e.Close()
		runtime.GC()
		b.StartTimer()
		e = openFile(b, directory)
		if result, err := e.Calls.Do(b.Context(), nodetest.Bind("user-0000000", "pool", holders)); result.Code != rules.Success {
			b.Fatal(result, err)
		}
	}
	_ = e.Close()
}
