package paged_test

import (
	"iter"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

func contents(all iter.Seq2[paged.Slot, *int]) map[paged.Slot]int {
	records := map[paged.Slot]int{}
	for slot, record := range all {
		records[slot] = *record
	}
	return records
}

// Restoring a snapshot relies on this order.
func TestSlotsCountFromOneAndAreReused(t *testing.T) {
	var table paged.Table[int]
	for want := paged.Slot(1); want <= 300; want++ {
		if got := table.Add(0); got != want {
			t.Fatalf("got slot %d, want %d", got, want)
		}
	}
	table.Remove(128)
	if got := table.Add(0); got != 128 {
		t.Errorf("got slot %d, want the freed 128", got)
	}
}

func TestViewsOutliveChanges(t *testing.T) {
	var (
		table  paged.Table[int]
		views  []paged.View[int]
		frozen []map[paged.Slot]int
	)
	want, random := map[paged.Slot]int{}, rand.New(rand.NewPCG(1, 2))
	for i := range 5000 {
		slot := paged.Slot(random.IntN(700))
		switch _, used := want[slot]; {
		case i%100 == 0:
			views, frozen = append(views, table.Freeze()), append(frozen, maps.Clone(want))
		case i%500 == 1:
			for slot, record := range table.All() {
				*record++
				want[slot]++
			}
		case !used:
			want[table.Add(i)] = i
		case i%2 == 0:
			table.Remove(slot)
			delete(want, slot)
		default:
			*table.At(slot), want[slot] = i, i
		}
	}

	if !maps.Equal(contents(table.All()), want) || table.Len() != len(want) {
		t.Errorf("the table has the wrong records: %d, want %d", table.Len(), len(want))
	}
	for i, view := range views {
		if !maps.Equal(contents(view.All()), frozen[i]) {
			t.Fatalf("view %d has changed", i)
		}
		for slot, record := range frozen[i] {
			if int(slot) >= view.Slots() || *view.At(slot) != record {
				t.Fatalf("view %d of %d slots lacks record %d in slot %d", i, view.Slots(), record, slot)
			}
		}
	}
}
