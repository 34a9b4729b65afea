package work_test

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

var ample = limit.Room{Most: math.MaxInt}

// fillToLimit expects exactly so many steps to be accepted.
func fillToLimit(t *testing.T, most int, step func(n int) error) {
	t.Helper()
	for n := range most {
		if err := step(n); err != nil {
			t.Fatalf("step %d: %v", n, err)
		}
	}
	if err := step(most); !errors.Is(err, limit.Err) || !strings.Contains(err.Error(), strconv.Itoa(most)) {
		t.Fatalf("past the limit of %d: got %v", most, err)
	}
}

func TestASavepointTooManyDropsNoOlderOne(t *testing.T) {
	var l work.Ledger
	save := func(n int) error {
		return l.Save("doc", 1, &work.Args{State: strconv.Itoa(n), Savepoint: "p" + strconv.Itoa(n)}, 0, ample)
	}
	fillToLimit(t, work.MaxSavepoints, save)
	if s := l.Saved("doc"); s.Find("p0").State != "0" || s.Find("").State != strconv.Itoa(work.MaxSavepoints-1) {
		t.Errorf("the refusal left %+v", s)
	}
	if err := save(0); err != nil {
		t.Errorf("saving over a savepoint: %v", err)
	}
}

func TestTotals(t *testing.T) {
	var l work.Ledger
	fillToLimit(t, work.MaxStates, func(n int) error { return l.Save(strconv.Itoa(1e7+n), 1, &work.Args{State: "s"}, 0, ample) })

	l = work.Ledger{}
	fillToLimit(t, work.MaxJobs, func(n int) error {
		h := work.Header{ID: strconv.Itoa(n), Spec: work.Spec{ChunkCount: work.MaxChunks}}
		err := l.Admit(&h.Spec, ample)
		if err == nil {
			l.Add(h)
		}
		return err
	})
	jobs := []*work.Job{l.Job("0"), l.Job("1"), l.Job("2")}
	fillToLimit(t, work.MaxRecords, func(n int) error {
		return l.Conclude(work.Chunk{Job: jobs[n/work.MaxChunks], Number: int32(n % work.MaxChunks)}, &work.Args{Outcome: work.Close}, ample)
	})
	if l.Discard(jobs[0]); l.MayRecord(work.Chunk{Job: jobs[2]}) != nil {
		t.Error("a discarded job's chunks still count")
	}
}

func TestPagesHaveEveryRecordOnce(t *testing.T) {
	for outputs, wantPages := range map[string]int{"": 3, strings.Repeat("x", 16<<10): 40} {
		var l work.Ledger
		j := l.Add(work.Header{ID: "job", Spec: work.Spec{ChunkCount: 5000}})
		for n := int32(0); n < j.ChunkCount; n += 2 {
			if err := l.Conclude(work.Chunk{Job: j, Number: n}, &work.Args{Outcome: work.Close, Outputs: outputs}, ample); err != nil {
				t.Fatal(err)
			}
		}
		pages, want := 0, int32(0)
		for q := (work.Query{Job: "job"}); pages == 0 || q.From != 0; pages++ {
			p := l.Progress(q)
			for _, r := range p.Records {
				if r.Number != want {
					t.Fatalf("got chunk %d, want %d", r.Number, want)
				}
				want += 2
			}
			q.From = p.Next
		}
		if pages != wantPages || want != j.ChunkCount {
			t.Errorf("%d pages reached chunk %d, want %d pages", pages, want, wantPages)
		}
		if l.Discard(j); l.Bytes() != 0 {
			t.Errorf("%d bytes are left", l.Bytes())
		}
	}
}

func TestAJobsFilterTakesItsOwnEventsAlone(t *testing.T) {
	ids := []string{"a", "a/1", "ab", `") || true || ("`, "é\u2028'", strings.Repeat(`\`, work.MaxJobIDBytes)}
	for _, id := range ids {
		f, err := filter.Compile(work.Filter(id))
		if err != nil {
			t.Fatalf("%q: %v", id, err)
		}
		for _, other := range ids {
			event := events.Event{Type: events.Finished, Resource: other + "/1", Data: `{"JobID":` + strconv.Quote(other) + `}`}
			if got := f.Match(&filter.Attributes{Event: &event}); got != (id == other) {
				t.Errorf("the filter of %q gives %t for %q", id, got, other)
			}
		}
	}
}
