package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// Replay depends on these values.
const (
	// MaxAdmit bounds a policy's Admit, since the time of each grant in a span is kept.
	MaxAdmit = 50_000
	// maxRates bounds the resources whose grants are remembered. Past it, the one
	// whose span would end first is forgotten.
	maxRates = 250_000
	// Someone who is offered a seat takes a moment to come for it, and the queue would fall
	// behind its rate if that time were lost. So the even spacing may be made up for, by
	// a tenth of the span, and by at most longestCatchUp.
	catchUpShare   = 10
	longestCatchUp = clock.Time(5 * time.Second)
)

// rate is the recent grants of a resource whose gate limits how quickly it admits. It
// outlasts the pool, which closes whenever it is empty. The tags are its stored form.
type rate struct {
	Resource string `cbor:"1,keyasint"`
	// Grants has their times, oldest first. Snapshots share it, so it is only cut and appended to.
	Grants []clock.Time `cbor:"2,keyasint"`
	// Next is when the even spacing allows another grant.
	Next clock.Time `cbor:"3,keyasint"`
	// Ends is when the latest grant stops mattering, and Fence is that grant's.
	Ends  clock.Time `cbor:"4,keyasint"`
	Fence uint64     `cbor:"5,keyasint"`
}

func (r *rate) entry(rateRef ref) ranked.Entry {
	return ranked.Entry{Key: int64(r.Ends), Tie: r.Fence, Ref: rateRef}
}

// spacing returns the time between grants, and when the earliest that is still allowed was due.
func (r *rate) spacing(policy queue.Policy, now clock.Time) (gap, due clock.Time) {
	gap = max(policy.Span/clock.Time(policy.Admit), 1)
	if len(r.Grants) == 0 || r.Ends < now {
		return gap, now
	}
	// Next may have been set under a slower policy.
	next := min(r.Next, r.Grants[len(r.Grants)-1]+gap)
	return gap, max(next, now-min(policy.Span/catchUpShare, longestCatchUp))
}

func (r *rate) inSpan(policy queue.Policy, now clock.Time) []clock.Time {
	first, _ := slices.BinarySearch(r.Grants, now-policy.Span)
	return r.Grants[first:]
}

// rates has the rate of each resource that has had a limited grant within its span.
type rates struct {
	table      paged.Table[rate]
	byResource map[string]ref
	byEnd      ranked.Set
}

// allowance returns how many grants a policy allows now, and the last instant before it may allow more.
func (rs *rates) allowance(resource string, policy queue.Policy, now clock.Time) (grants int, until clock.Time) {
	r := &rate{}
	if rateRef := rs.byResource[resource]; rateRef != 0 {
		r = rs.table.At(rateRef)
	}
	gap, due := r.spacing(policy, now)
	if due <= now {
		grants = 1 + int((now-due)/gap)
	}
	recent := r.inSpan(policy, now)
	if left := int(policy.Admit) - len(recent); left < grants && len(recent) > 0 {
		return max(left, 0), recent[0] + policy.Span
	}
	until = due + gap*clock.Time(grants) - 1
	if r.Ends >= now && grants > 1 {
		// Once the latest grant stops mattering, there is no lost time to make up for.
		until = min(until, r.Ends)
	}
	return grants, until
}

// note records a grant.
func (rs *rates) note(resource string, policy queue.Policy, now clock.Time, fence uint64) {
	r := rate{Resource: strings.Clone(resource)}
	if rateRef := rs.byResource[resource]; rateRef != 0 {
		r = *rs.table.At(rateRef)
		rs.remove(rateRef)
	} else if rs.table.Len() >= maxRates {
		rs.remove(rs.ended(clock.Never))
	}
	gap, due := r.spacing(policy, now)
	r.Grants, r.Next, r.Ends, r.Fence = append(r.inSpan(policy, now), now), due+gap, now+policy.Span, fence
	rs.insert(r)
}

// ended returns a rate whose grants no longer matter, or 0.
func (rs *rates) ended(now clock.Time) ref {
	if first, ok := rs.byEnd.At(0); ok && clock.Time(first.Key) < now {
		return first.Ref
	}
	return 0
}

func (rs *rates) insert(r rate) {
	if rs.byResource == nil {
		rs.byResource = map[string]ref{}
	}
	rateRef := rs.table.Add(r)
	rs.byResource[r.Resource] = rateRef
	rs.byEnd.Add(r.entry(rateRef))
}

func (rs *rates) remove(rateRef ref) {
	r := rs.table.At(rateRef)
	rs.byEnd.Remove(r.entry(rateRef))
	delete(rs.byResource, r.Resource)
	rs.table.Remove(rateRef)
}

func (rs *rates) restore(r rate) error {
	if same, _ := rs.byEnd.At(rs.byEnd.CountBefore(r.entry(0))); rs.byResource[r.Resource] != 0 || same.Ref != 0 && same.Tie == r.Fence {
		return fmt.Errorf("the rate of %q comes twice", r.Resource)
	}
	// Appending must not write into a list that the snapshot's source still uses.
	r.Grants = slices.Clip(r.Grants)
	rs.insert(r)
	return nil
}
