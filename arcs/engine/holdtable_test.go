package engine

import (
	"strconv"
	"sync"
	"testing"
)

func TestTheHoldTableGrowsAndShrinksUnderReaders(t *testing.T) {
	var table holdTable
	var holds []*hold
	for _, application := range []string{"one", "other"} {
		shared := &terms{gate: Gate{Application: application}}
		for n := range 10_000 {
			h := &hold{user: strconv.Itoa(n / 100), resource: strconv.Itoa(n % 100)}
			h.terms.Store(shared)
			holds = append(holds, h)
		}
	}
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() {
		for i := range 5 * len(holds) {
			want := holds[i%len(holds)]
			if got := table.find(want.subject()); got != nil && got != want {
				t.Errorf("looked for %v and found %v", want.subject(), got.subject())
			}
		}
	})

	for _, h := range holds {
		table.add(h)
	}
	table.each(func(h *hold) {
		if h.user != "7" {
			table.remove(h)
		}
	})
	for _, h := range holds {
		if found := table.find(h.subject()) == h; found != (h.user == "7") {
			t.Fatalf("%v: found is %t", h.subject(), found)
		}
	}
	for i := range table.shards {
		if size := len(*table.shards[i].Load()); size > max(fewestBuckets, 2*mostSpare*table.counts[i]) {
			t.Fatalf("%d buckets are kept for %d holds", size, table.counts[i])
		}
	}
}
