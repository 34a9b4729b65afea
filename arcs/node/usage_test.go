package node_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// expectRows rounds to seconds, since each commit takes a moment.
func expectRows(r *nodetest.Rig, resource string, step time.Duration, want ...usage.Row) {
	r.Helper()
	var got []usage.Row
	r.Inspect(nodetest.App, func(v arcs.View) {
		for report := range v.Usage(resource, step) {
			got = report.Rows
		}
	})
	for i := range got {
		for _, length := range []*time.Duration{&got[i].Full, &got[i].Waited, &got[i].LongestWait} {
			*length = length.Round(time.Second)
		}
	}
	if !slices.Equal(got, want) {
		r.Errorf("%s by %v has\n%+v, want\n%+v", resource, step, got, want)
	}
}

func TestUsageOfAMorning(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		midnight := time.Now().UTC().Truncate(time.Hour)
		minute := func(n float64) time.Time { return midnight.Add(time.Duration(n * float64(time.Minute))) }
		keep := func(from, to float64, want rules.Code, c arcs.Command) {
			for ; from <= to; from += 0.5 {
				time.Sleep(time.Until(minute(from)))
				r.Expect(want, c)
			}
		}
		r.Expect(rules.Success, nodetest.Begin("job", 0), nodetest.Bind("job", "solver", 0))
		// Bob waits from 3:00 to 6:30. Ann leaves at 6:00, and her seat stands free meanwhile.
		keep(1, 2.5, rules.Success, nodetest.Queued("ann"))
		for now := 3.0; now <= 6; now += 0.5 {
			keep(now, now, rules.Success, nodetest.Queued("ann"))
			r.Expect(rules.Refused, nodetest.Queued("bob"))
		}
		r.Expect(rules.Success, nodetest.End("ann"))
		// His last request is at 11:00, so he is overdue 62.4 seconds later.
		keep(6.5, 11, rules.Success, nodetest.Queued("bob"))

		// Only the job is there, and nothing ticks. The crash must not lose its hours.
		time.Sleep(time.Until(minute(150)))
		r.Crash(2 * time.Hour)
		time.Sleep(usage.FineStep + time.Second)

		const wait = 210 * time.Second
		expectRows(r, "seats", usage.FineStep,
			usage.Row{Start: minute(0), Peak: 1, Demand: 2, Capacity: 1, Refused: 1, Full: 4 * time.Minute},
			usage.Row{Start: minute(5), Peak: 1, Demand: 2, Capacity: 1, Full: 270 * time.Second, Waits: 1, Waited: wait, LongestWait: wait},
			usage.Row{Start: minute(10), Peak: 1, Demand: 1, Capacity: 1, Full: 122 * time.Second})
		expectRows(r, "seats", time.Hour,
			usage.Row{Start: minute(0), Peak: 1, Demand: 2, Capacity: 1, Refused: 1, Full: 632 * time.Second, Waits: 1, Waited: wait, LongestWait: wait})
		var hours []usage.Row
		for _, hour := range []float64{0, 1, 2, 4} {
			hours = append(hours, usage.Row{Start: minute(60 * hour), Peak: 1, Demand: 1, Capacity: rules.Unlimited})
		}
		expectRows(r, "solver", time.Hour, hours...)
	})
}

func TestRefusalsWithoutAQueueAreSeldomWritten(t *testing.T) {
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		start, holder, rival := time.Now().UTC().Truncate(time.Hour), nodetest.Enter("alice"), nodetest.Enter("bob")
		holder.Threshold, rival.Threshold, rival.Allow = 0, 600, true
		r.Expect(rules.Success, holder)
		time.Sleep(time.Minute)
		before := r.Appends.Load()
		for range 2000 {
			r.Expect(rules.Refused, rival)
			time.Sleep(50 * time.Millisecond)
		}
		// The first, and then one for each twentieth of the threshold.
		if written := r.Appends.Load() - before; written != 4 {
			t.Errorf("2000 refusals in 100 seconds took %d batches, want 4", written)
		}
		expectRows(r, "seats", time.Hour, usage.Row{Start: start, Peak: 1, Demand: 2, Capacity: 1, Refused: 1, Passed: 1, Full: 160 * time.Second})
	})
}

// The memory store refuses a record above store.MaxRecordBytes, as all do.
func TestThirteenMonthsFitInRecords(t *testing.T) {
	const pools, span = 6, 398 * 24 * time.Hour
	state := arcs.NewState()
	for now := time.Duration(0); now <= span; now += time.Hour {
		state.Advance(clock.Moment{Time: clock.Time(now), Wall: clock.Wall(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Add(now - span).UnixMilli())})
		for pool := range pools {
			for user := range 2 {
				c := nodetest.Queued(fmt.Sprint("user", user))
				c.Resource, c.Threshold = fmt.Sprint(strings.Repeat("r", rules.MaxIdentifierBytes-1), pool), 0
				state.Apply(&c)
			}
		}
		state.TakeEvents()
	}
	nodetest.WithRig(t, func(r *nodetest.Rig) {
		r.Stop()
		seed(r, state)
		r.Start()
		want := r.History(time.Hour)
		if len(want) != pools || len(want[0].Rows) < 397*24 {
			t.Fatalf("there are %d pools, want %d with full histories", len(want), pools)
		}

		target := &nodetest.Rig{T: t, Data: storetest.NewMemory(), SnapshotBytes: 1}
		target.Start()
		defer target.Stop()
		target.Restore(r.Export(""))
		time.Sleep(time.Second)
		if index, err := target.Data.LoadSnapshot(t.Context(), func([]byte) error { return nil }); err != nil || index == 0 {
			t.Fatalf("no snapshot followed the import: %v", err)
		}
		target.ExpectHealth()
		target.Crash(time.Second)
		if !reflect.DeepEqual(target.History(time.Hour), want) {
			t.Error("the history differs after an import and a restart")
		}
	})
}

// seed makes a state the snapshot of a stopped rig's empty store.
func seed(r *nodetest.Rig, state *arcs.State) {
	r.Helper()
	err := r.Data.Append(r.Context(), 1, []byte("trimmed"))
	if err == nil {
		err = r.Data.SaveSnapshot(r.Context(), 1, func(yield func([]byte, error) bool) {
			for chunk := range state.Snapshot() {
				data, err := cbor.Marshal(chunk)
				data = append([]byte{1}, data...) // The format's version, and before it a checksum.
				checksum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
				if !yield(append(checksum, data...), err) {
					return
				}
			}
		})
	}
	if err != nil {
		r.Fatal(err)
	}
}
