package ranked_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

func compare(t *testing.T, set *ranked.Set, want []ranked.Entry, probe ranked.Entry) {
	t.Helper()
	position, present := slices.BinarySearchFunc(want, probe, ranked.Compare)
	if set.Len() != len(want) || set.CountBefore(probe) != position {
		t.Fatalf("%d of %d entries are before %v, want %d of %d", set.CountBefore(probe), set.Len(), probe, position, len(want))
	}
	for _, i := range []int{-1, 0, position, len(want)} {
		if got, ok := set.At(i); ok != (0 <= i && i < len(want)) || ok && got != want[i] {
			t.Fatalf("At(%d) = %v, %t in %v", i, got, ok, want)
		}
	}
	if present {
		position++
	}
	if got, ok := set.After(probe); ok != (position < len(want)) || ok && got != want[position] {
		t.Fatalf("After(%v) = %v, %t in %v", probe, got, ok, want)
	}
}

func TestSetMatchesSortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Short runs cover a set of one entry, which has no tree.
	for _, steps := range append(slices.Repeat([]int{6}, 200), 5000) {
		draw := func() ranked.Entry {
			key, tie := random.IntN(steps/3), random.IntN(2)
			return ranked.Entry{Key: int64(key - 1), Tie: uint64(tie), Ref: paged.Ref(2*key + tie)}
		}
		var set ranked.Set
		var want []ranked.Entry
		for range steps {
			e := draw()
			if i, present := slices.BinarySearchFunc(want, e, ranked.Compare); present {
				set.Remove(e)
				want = slices.Delete(want, i, i+1)
			} else {
				set.Add(e)
				want = slices.Insert(want, i, e)
			}
			compare(t, &set, want, draw())
		}
		if got := slices.Collect(set.All()); !slices.Equal(got, want) {
			t.Fatalf("All yields %v, want %v", got, want)
		}
	}
}

// The set grows to three levels and drains again, at its ends and anywhere.
func TestALargeSetMatchesSortedSlice(t *testing.T) {
	const size = 20_000
	random := rand.New(rand.NewPCG(3, 4))
	ascending, descending := make([]int, size), make([]int, size)
	for i := range size {
		ascending[i], descending[i] = i, size-1-i
	}
	entry := func(n int) ranked.Entry {
		return ranked.Entry{Key: int64(n / 7), Tie: uint64(n % 7), Ref: paged.Ref(n)}
	}
	var set ranked.Set
	var want []ranked.Entry
	for _, order := range [][]int{ascending, random.Perm(size), descending, ascending, random.Perm(size), descending} {
		for _, n := range order {
			if i, present := slices.BinarySearchFunc(want, entry(n), ranked.Compare); present {
				set.Remove(entry(n))
				want = slices.Delete(want, i, i+1)
			} else {
				set.Add(entry(n))
				want = slices.Insert(want, i, entry(n))
			}
			compare(t, &set, want, entry(random.IntN(size)))
		}
		if !slices.Equal(slices.Collect(set.All()), want) {
			t.Fatal("All does not yield every entry in order")
		}
	}
}

func TestNilSetReadsAsEmpty(t *testing.T) {
	compare(t, nil, nil, ranked.Entry{Key: -1})
}

func TestAllMeetsAnEntryThatMovedOn(t *testing.T) {
	var set ranked.Set
	for _, key := range []int64{10, 20, 30} {
		set.Add(ranked.Entry{Key: key})
	}
	var met []int64
	for e := range set.All() {
		if met = append(met, e.Key); e.Key == 10 {
			set.Remove(e)
			set.Add(ranked.Entry{Key: 25})
		}
	}
	if want := []int64{10, 20, 25, 30}; !slices.Equal(met, want) {
		t.Errorf("met %v, want %v", met, want)
	}
}
