package queue

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// ResizePool gives all who wait for one pool a new capacity.
func (qs *Queues) ResizePool(pool paged.Ref, capacity int32, now clock.Time) {
	qs.resizeSome(pool, capacity, now, func(*Place) bool { return true })
}

// ResizeBinds is ResizePool for the waiting Binds alone.
func (qs *Queues) ResizeBinds(pool paged.Ref, capacity int32, now clock.Time) {
	qs.resizeSome(pool, capacity, now, func(p *Place) bool { return p.Gate == "" })
}

func (qs *Queues) resizeSome(pool paged.Ref, capacity int32, now clock.Time, chosen func(*Place) bool) {
	if qs.Of(pool) == nil {
		return
	}
	var missized []paged.Ref
	for place, p := range qs.places.All() {
		if p.Pool == pool && p.Capacity != capacity && chosen(p) {
			missized = append(missized, place)
		}
	}
	for _, place := range missized {
		qs.change(place, func() { qs.At(place).Capacity = capacity })
	}
	if len(missized) > 0 {
		qs.Of(pool).pace = pace{}
	}
	qs.Changed(pool, now)
}
