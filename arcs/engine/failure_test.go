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
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

func TestHoldersWorkWhileTheStoreFails(t *testing.T) {
	for name, f := range map[string]fault{"error": failBefore, "silence": hang} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				newcomer := enter("bob")
				newcomer.Capacity = 2
				r.expect(arcs.Success, enter("alice"), begin("carol", 60))
				r.setFault(f)
				r.expectError(engine.ErrUnavailable, newcomer)
				for range 3 {
					time.Sleep(4 * time.Second)
					r.expect(arcs.Success, enter("alice"), checkIn("carol"))
					r.expectError(engine.ErrUnavailable, begin("dave", 0))
					if users := slices.Collect(r.info("carol").Users); len(users) != 1 {
						r.Fatalf("Info gave %v", users)
					}
				}
				r.setFault(none)
				time.Sleep(hangTime)
				r.expect(arcs.Success, newcomer, enter("alice"))
				r.expectHealth("failed", "recovered")
			})
		})
	}
}

func TestActivityDuringABriefFailureIsKept(t *testing.T) {
	withRig(t, func(r *rig) {
		rival := aliceHolds(r)
		time.Sleep(59 * time.Second)
		r.setFault(failBefore)
		r.expect(arcs.Success, checkIn("alice"))
		time.Sleep(1500 * time.Millisecond)
		r.setFault(none)
		time.Sleep(time.Second)
		r.expect(arcs.Refused, rival)
	})
}

func TestAHolderThatABatchInDoubtMayEvictDoesNotPass(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"))
		time.Sleep(2 * time.Minute)
		r.setFault(hang)
		r.expectError(engine.ErrUnavailable, enter("bob"))
		r.expectError(engine.ErrUnavailable, enter("alice"))
		r.setFault(none)
		time.Sleep(hangTime)
		r.expect(arcs.Refused, enter("alice"))
	})
}

func TestAClosedEngineRefuses(t *testing.T) {
	withRig(t, func(r *rig) {
		r.expect(arcs.Success, enter("alice"), begin("carol", 60))
		r.stop()
		r.expectError(engine.ErrClosed, enter("alice"))
		r.expectError(engine.ErrClosed, checkIn("carol"))
	})
}

func TestLargeGroupsAndSnapshotsSurviveACrash(t *testing.T) {
	const users = 400
	withRig(t, func(r *rig) {
		var calls sync.WaitGroup
		for i := range users {
			calls.Go(func() {
				c := bind(strings.Repeat("é", 500)+strconv.Itoa(i), "big", 0)
				c.Given, c.Data = c.Given|arcs.GivenData, strings.Repeat("x", arcs.MaxDataBytes)
				for _, command := range []arcs.Command{begin(c.User, 0), c} {
					if result, err := r.try(command); result.Code != arcs.Success {
						r.Errorf("got %d, %v", result.Code, err)
					}
				}
			})
		}
		calls.Wait()
		time.Sleep(time.Second)
		if appends := r.appends.Load(); appends > users/10 {
			r.Errorf("%d calls took %d writes", 2*users, appends)
		}
		if err := r.data.Read(r.Context(), 1, func(uint64, []byte) error { return nil }); !errors.Is(err, store.ErrTrimmed) {
			r.Errorf("the log is not trimmed: %v", err)
		}
		before := slices.Collect(r.info("").Bindings)
		r.crash(0)
		if after := slices.Collect(r.info("").Bindings); len(after) != users || !slices.Equal(before, after) {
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
			withRig(t, func(r *rig) {
				r.expect(arcs.Success, begin("alice", 0))
				r.stop()
				written := r.data
				r.data = storetest.NewMemory()
				err := written.Read(r.Context(), 1, func(index uint64, data []byte) error {
					return r.data.Append(r.Context(), index, test.change(bytes.Clone(data)))
				})
				if err != nil {
					r.Fatal(err)
				}
				if err := r.open(); !errors.Is(err, test.want) {
					r.Errorf("got %v, want %v", err, test.want)
				}
			})
		})
	}
}
