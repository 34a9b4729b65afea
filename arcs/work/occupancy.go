package work

import (
	"maps"
	"math"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/numbers"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

// occupancy finds the lowest chunk that is free or overdue, without a scan. It only mirrors the
// leases, so it is not stored. It is put in order lazily, which changes no result.
type occupancy struct {
	// taken has the chunks that are finished or occupied.
	taken numbers.Set
	// watched has each unfinished chunk that someone holds or waits for, with its key in byDue. That
	// key is a time until which the chunk is certainly held, or else suspect.
	watched map[int32]int64
	byDue   ranked.Set
}

// suspect is the key of a chunk whose holder may be overdue. These chunks come first, in the order
// of their numbers.
const suspect = math.MinInt64

func (o *occupancy) index(n int32, key int64) {
	o.unindex(n)
	o.watched[n] = key
	o.byDue.Add(ranked.Entry{Key: key, Tie: uint64(n)})
}

func (o *occupancy) unindex(n int32) (found bool) {
	key, found := o.watched[n]
	if found {
		o.byDue.Remove(ranked.Entry{Key: key, Tie: uint64(n)})
		delete(o.watched, n)
	}
	return found
}

func (o *occupancy) retire(n int32) {
	if !o.unindex(n) {
		o.taken.Take(n)
	}
}

// Occupy says that someone holds the chunk or waits for it, or that its deadline
// may have come closer.
func (c Chunk) Occupy() {
	o := &c.Job.occupancy
	if key, found := o.watched[c.Number]; found && key != suspect {
		o.index(c.Number, suspect)
	} else if !found && o.taken.IsFree(c.Number) {
		if o.watched == nil {
			o.watched = map[int32]int64{}
		}
		o.taken.Take(c.Number)
		o.index(c.Number, suspect)
	}
}

// Vacate says that nobody holds the chunk or waits for it any longer. It reports whether the chunk
// can now be claimed.
func (c Chunk) Vacate() bool {
	unfinished := c.Job.unindex(c.Number)
	if unfinished {
		c.Job.taken.Free(c.Number)
	}
	return unfinished
}

// Occupied returns the unfinished chunks that someone holds or waits for, in order.
func (j *Job) Occupied() []int32 { return slices.Sorted(maps.Keys(j.watched)) }

// Next returns the lowest unfinished chunk that is free, or is overdue and no
// lower than from. deadline says until when an occupied chunk is surely held.
func (j *Job) Next(from int32, now int64, deadline func(Chunk) int64) (Chunk, bool) {
	pastSuspects := ranked.Entry{Key: suspect, Tie: math.MaxUint64}
	for e, ok := j.byDue.After(pastSuspects); ok && e.Key < now; e, ok = j.byDue.After(e) {
		j.index(int32(e.Tie), suspect)
	}
	free := j.taken.LowestFree()
	e, ok := j.byDue.At(0)
	if from > 0 {
		e, ok = j.byDue.After(ranked.Entry{Key: suspect, Tie: uint64(from - 1)})
	}
	for ; ok && e.Key == suspect && int32(e.Tie) < free; e, ok = j.byDue.After(e) {
		c := Chunk{j, int32(e.Tie)}
		due := deadline(c)
		if due < now {
			return c, true
		}
		j.index(c.Number, due)
	}
	return Chunk{j, free}, free < j.ChunkCount
}
