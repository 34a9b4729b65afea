package engine_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

func TestHoldersWorkWhileTheStoreFails(t *testing.T) {
	for name, f := range map[string]nodetest.Fault{"error": nodetest.FailBefore, "silence": nodetest.Hang} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				newcomer := nodetest.Enter("bob")
				newcomer.Capacity = 2
				r.Expect(rules.Success, nodetest.Enter("alice"), nodetest.Begin("carol", 60))
				r.SetFault(f)
				r.ExpectError(engine.ErrUnavailable, newcomer)
				for range 3 {
					time.Sleep(4 * time.Second)
					r.Expect(rules.Success, nodetest.Enter("alice"), nodetest.CheckIn("carol"))
					r.ExpectError(engine.ErrUnavailable, nodetest.Begin("dave", 0))
					if users := slices.Collect(r.Report("carol").Users); len(users) != 1 {
						r.Fatalf("Info gave %v", users)
					}
				}
				r.SetFault(nodetest.NoFault)
				time.Sleep(nodetest.HangTime)
				r.Expect(rules.Success, newcomer, nodetest.Enter("alice"))
				r.ExpectHealth("failed", "recovered")
			})
		})
	}
}

func TestActivityDuringABriefFailureIsKept(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		rival := nodetest.AliceHolds(r)
		time.Sleep(59 * time.Second)
		r.SetFault(nodetest.FailBefore)
		r.Expect(rules.Success, nodetest.CheckIn("alice"))
		time.Sleep(1500 * time.Millisecond)
		r.SetFault(nodetest.NoFault)
		time.Sleep(time.Second)
		r.Expect(rules.Refused, rival)
	})
}

func TestAHolderThatABatchInDoubtMayEvictDoesNotPass(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"))
		time.Sleep(2 * time.Minute)
		r.SetFault(nodetest.Hang)
		r.ExpectError(engine.ErrUnavailable, nodetest.Enter("bob"))
		r.ExpectError(engine.ErrUnavailable, nodetest.Enter("alice"))
		r.SetFault(nodetest.NoFault)
		time.Sleep(nodetest.HangTime)
		r.Expect(rules.Refused, nodetest.Enter("alice"))
	})
}

func TestAClosedEngineRefuses(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Expect(rules.Success, nodetest.Enter("alice"), nodetest.Begin("carol", 60))
		r.Stop()
		r.ExpectError(engine.ErrClosed, nodetest.Enter("alice"))
		r.ExpectError(engine.ErrClosed, nodetest.CheckIn("carol"))
	})
}

func TestLargeGroupsAndSnapshotsSurviveACrash(t *testing.T) {
	const users = 400
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		var calls sync.WaitGroup
		for i := range users {
			calls.Go(func() {
				c := nodetest.Bind(strings.Repeat("é", 500)+strconv.Itoa(i), "big", 0)
				c.Given, c.Data = c.Given|rules.GivenData, strings.Repeat("x", rules.MaxDataBytes)
				for _, command := range []arcs.Command{nodetest.Begin(c.User, 0), c} {
					if result, err := r.Try(command); result.Code != rules.Success {
						r.Errorf("got %d, %v", result.Code, err)
					}
				}
			})
		}
		calls.Wait()
		time.Sleep(time.Second)
		if appends := r.Appends.Load(); appends > users/10 {
			r.Errorf("%d calls took %d writes", 2*users, appends)
		}
		if err := r.Data.Read(r.Context(), 1, func(uint64, []byte) error { return nil }); !errors.Is(err, store.ErrTrimmed) {
			r.Errorf("the log is not trimmed: %v", err)
		}
		before := slices.Collect(r.Report("").Bindings)
		r.Crash(0)
		if after := slices.Collect(r.Report("").Bindings); len(after) != users || !slices.Equal(before, after) {
			r.Errorf("%d bindings before and %d after, or they differ", len(before), len(after))
		}
	})
}

// reseal gives a record its right checksum.
func reseal(data []byte) []byte {
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[4:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

func TestUnreadableBatchesAreRefusedByName(t *testing.T) {
	resealed := func(change func([]byte) []byte) func([]byte) []byte {
		return func(data []byte) []byte { return reseal(change(data)) }
	}
	replaced := func(old, with string) func([]byte) []byte {
		return resealed(func(data []byte) []byte { return bytes.Replace(data, []byte(old), []byte(with), 1) })
	}
	for name, test := range map[string]struct {
		change func([]byte) []byte
		want   error
	}{
		"flipped bit":   {func(data []byte) []byte { data[len(data)-1] ^= 1; return data }, store.ErrDamaged},
		"cut":           {func(data []byte) []byte { return data[:3] }, store.ErrDamaged},
		"out of place":  {resealed(func(data []byte) []byte { data[7]++; return data }), store.ErrDamaged},
		"new format":    {resealed(func(data []byte) []byte { data[4]++; return data }), store.ErrNewer},
		"new operation": {replaced("\x01\x01\x02\x63app", "\x01\x18\xff\x02\x63app"), store.ErrNewer},
		"new field":     {replaced("\x02\x63app", "\x18\xff\x63app"), store.ErrNewer},
	} {
		t.Run(name, func(t *testing.T) {
			nodetest.WithRig(t, func(r *nodetest.Rig) {
				r.Expect(rules.Success, nodetest.Begin("alice", 0))
				r.Stop()
				written := r.Data
				r.Data = storetest.NewMemory()
				err := written.Read(r.Context(), 1, func(index uint64, data []byte) error {
					return r.Data.Append(r.Context(), index, test.change(bytes.Clone(data)))
				})
				if err != nil {
					r.Fatal(err)
				}
				if err := r.Open(); !errors.Is(err, test.want) {
					r.Errorf("got %v, want %v", err, test.want)
				}
			})
		})
	}
}
