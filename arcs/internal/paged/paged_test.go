package paged_test

import (
	"iter"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

func contents(all iter.Seq2[paged.Ref, *int]) map[paged.Ref]int {
	records := map[paged.Ref]int{}
	for ref, record := range all {
		records[ref] = *record
	}
	return records
}

// Restoring a snapshot relies on this order.
func TestSlotsCountFromOneAndAreReused(t *testing.T) {
	var table paged.Table[int]
	for want := paged.Ref(1); want <= 300; want++ {
		if got := table.Add(0); got != want {
			t.Fatalf("got ref %d, want %d", got, want)
		}
	}
	table.Remove(128)
	if got := table.Add(0); got != 128 {
		t.Errorf("got ref %d, want the freed 128", got)
	}
}

func TestViewsOutliveChanges(t *testing.T) {
	var (
		table  paged.Table[int]
		views  []paged.View[int]
		frozen []map[paged.Ref]int
	)
	want, random := map[paged.Ref]int{}, rand.New(rand.NewPCG(1, 2))
	for i := range 5000 {
		ref := paged.Ref(random.IntN(700))
		switch _, used := want[ref]; {
		case i%100 == 0:
			views, frozen = append(views, table.Freeze()), append(frozen, maps.Clone(want))
		case i%500 == 1:
			for ref, record := range table.All() {
				*record++
				want[ref]++
			}
		case !used:
			want[table.Add(i)] = i
		case i%2 == 0:
			table.Remove(ref)
			delete(want, ref)
		default:
			*table.At(ref), want[ref] = i, i
		}
	}

	if !maps.Equal(contents(table.All()), want) || table.Len() != len(want) {
		t.Errorf("the table has the wrong records: %d, want %d", table.Len(), len(want))
	}
	for i, view := range views {
		if !maps.Equal(contents(view.All()), frozen[i]) {
			t.Fatalf("view %d has changed", i)
		}
		for ref, record := range frozen[i] {
			if int(ref) >= view.Span() || *view.At(ref) != record {
				t.Fatalf("view %d of %d refs lacks record %d in ref %d", i, view.Span(), record, ref)
			}
		}
	}
}
