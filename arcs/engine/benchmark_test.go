package engine_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/file"
)

type unobserved struct{}

func (unobserved) Changed([]arcs.Event)    {}
func (unobserved) StoreFailed(error)       {}
func (unobserved) StoreRecovered()         {}
func (unobserved) SnapshotFailed(error)    {}
func (unobserved) Committed(time.Duration) {}
func (unobserved) Refused(_, _ string)     {}

func openFile(b *testing.B, directory string) *engine.Engine {
	s, err := file.Open(directory)
	if err != nil {
		b.Fatal(err)
	}
	e, err := engine.Open(b.Context(), s, engine.Options{Observer: unobserved{}})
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
			calls = append(calls, arcs.Call{Command: begin(user, 600)}, arcs.Call{Command: bind(user, "pool", holders)})
		}
		if _, err := e.Run(b.Context(), calls); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		b.StopTimer()
		_ = e.Close()
		runtime.GC()
		b.StartTimer()
		e = openFile(b, directory)
		if result, err := e.Do(b.Context(), bind("user-0000000", "pool", holders)); result.Code != arcs.Success {
			b.Fatal(result, err)
		}
	}
	_ = e.Close()
}
