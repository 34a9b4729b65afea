package seats

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	// shortestWindow keeps a tiny threshold from spinning a timer.
	shortestWindow = 5 * time.Millisecond
	// A renewal may wait for a batch for an eighth of its window, which is 0.5% of the threshold.
	lingersPerWindow = 8
	// seenLinger is how long a Seen may wait for a batch. Nothing depends on it being quick.
	seenLinger = 100 * time.Millisecond
)

// seat is a seat that is being tracked, because it has requests or an open window.
// There may be a million, so its fields are chosen to fill exactly two cache lines.
type seat struct {
	// The names share their bytes with the rules' own.
	user, resource string
	// terms changes only under both locks.
	terms  atomic.Pointer[sharedTerms]
	fence  uint64
	number int32
	// windowIndex is the seat's position in the tracker's windows, counted from 1. The engine's lock guards it.
	windowIndex int32
	// sameHash belongs to the table.
	sameHash *seat

	// mu guards the rest.
	mu sync.Mutex
	// These are uptimes: the end of the window, the latest traffic, and the latest traffic that the log knows of.
	windowEnd, seen, recorded time.Duration
	// renewed stands for the latest renewal.
	renewed engine.Receipt
	// requests is the first of a list of those in flight.
	requests *Request
	// departure is set while the seat waits for its requests to end, in order to be given up.
	departure *departure
	// active counts the requests that are traffic for as long as they are open.
	active int32
	// needsRenewal says that there was traffic after the window had ended.
	needsRenewal bool
	// unused says that the seat is new, and that every request on it so far has been refused.
	unused bool
	// queuedFor says that the user waited in the queue for this seat.
	queuedFor bool
	// forgotten says that the seat is no longer tracked, though requests may still point to it.
	forgotten bool
}

// sharedTerms let the seats of a gate use one copy of what they have in common. They never change.
type sharedTerms struct {
	rules.Terms
	application string
	tracker     *Tracker
}

func (s *seat) tracker() *Tracker { return s.terms.Load().tracker }

func (s *seat) uptime() time.Duration { return s.tracker().engine.Uptime() }

func (s *seat) key() arcs.Key {
	return arcs.Key{Application: s.terms.Load().application, User: s.user, Resource: s.resource}
}

func (s *seat) renewal() arcs.Command {
	c := s.key().Command(arcs.Renew)
	c.Terms, c.Node = s.terms.Load().Terms, s.tracker().engine.NodeID()
	return c
}

// admitInWindow lets a request pass if the window covers it. After a reload a request may
// come with other terms, which the log must then hear of.
func (s *seat) admitInWindow(c *arcs.Command, r *Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	terms := s.terms.Load()
	covered := s.uptime() < s.windowEnd && terms.Threshold == c.Threshold && terms.MaxHold == c.MaxHold
	if covered {
		r.attach(s, true)
	}
	return covered
}

// admitPassive lets a request pass that is not traffic.
func (s *seat) admitPassive(r *Request, onlyInWindow bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forgotten || onlyInWindow && s.uptime() >= s.windowEnd {
		return false
	}
	r.attach(s, false)
	return true
}

// followTraffic follows a record of traffic on the seat, from any node of a cluster.
func (s *seat) followTraffic(tx engine.Tx, c *arcs.Command) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A new request on any node calls the departure off, so this node no longer has to answer it.
	if c.Op != arcs.Renew && s.departure != nil && s.departure.command.Op == arcs.Drained {
		s.callOffDeparture()
	}
	// If that node has another threshold, this node's window may be too long for it. The next
	// renewal is put off a little, or the two nodes would renew by turns without rest.
	if s.terms.Load().Threshold != c.Threshold {
		s.windowEnd = 0
		s.tracker().windows.schedule(tx, s, 10*shortestWindow)
	}
}

// recheck follows a reload of the state, in which the seat may have ended or lost its latest renewal.
func (s *seat) recheck(tx engine.Tx) {
	s.mu.Lock()
	s.needsRenewal = s.needsRenewal || s.windowEnd != 0
	s.mu.Unlock()
	s.endWindow(tx)
}

// endWindow ends the window, and opens the next if the seat is still in use.
func (s *seat) endWindow(tx engine.Tx) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forgotten {
		return
	}
	// Most windows end with nothing going on, and the rules need not be asked.
	if s.requests == nil && !s.needsRenewal && !tx.Closed() {
		s.rest(tx)
		return
	}
	switch held, ok := heldSeat(tx, new(s.renewal())); {
	case tx.Closed():
		s.forget(tx)
		// Nothing renews these requests now, and the other nodes go on.
		if s.tracker().engine.Clustered() && s.requests != nil && held.Deadline != clock.Never {
			s.cutAfter(tx.SafeFor(held.Standing))
		}
	case !ok || held.Fence != s.fence || s.active > 0 && tx.SafeFor(held.Standing) <= 0:
		s.forget(tx)
		s.cutAll()
	case s.active > 0 || s.needsRenewal && s.tracker().departures.leaving[s.key()] == 0:
		s.renew(tx, held)
	default:
		s.rest(tx)
	}
}

// lose follows the end of the seat. If the user gave it up, its passive requests may finish.
// After any other loss, all its requests are cut.
func (s *seat) lose(tx engine.Tx, why rules.Reason) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(tx)
	if givenUp := why == rules.ReasonLogout || why == rules.ReasonRelease; !givenUp || s.active > 0 {
		s.cutAll()
	} else if s.requests != nil {
		s.cutStreams()
		s.cutAfter(rules.DrainTime)
	}
}

// The rest of this file's methods are called with the seat's lock.

// renew opens a window ahead of the renewal that covers it.
func (s *seat) renew(tx engine.Tx, held rules.Seat) {
	s.renewed = tx.Record(s.renewal(), held.Window/lingersPerWindow)
	s.openWindow(tx, s.uptime(), held)
}

func (s *seat) openWindow(tx engine.Tx, from time.Duration, held rules.Seat) {
	window := min(held.Window, tx.SafeFor(held.Standing))
	s.windowEnd, s.recorded, s.needsRenewal = from+window, from, false
	// The seat may be about to end, so each new request must ask the rules.
	if held.Departing || tx.InDoubt(s.key()) {
		s.windowEnd = 0
	}
	s.tracker().windows.schedule(tx, s, max(window, shortestWindow))
}

// see notes traffic. A renewal gets its time only when it is put in a batch, so one that is
// still waiting for that records this traffic too.
func (s *seat) see(uptime time.Duration) {
	if s.seen = uptime; s.tracker().engine.StillWaits(s.renewed) {
		s.recorded = uptime
	}
}

// rest ends a window that no other follows.
func (s *seat) rest(tx engine.Tx) {
	s.windowEnd = 0
	s.recordSeen(tx)
	if s.requests == nil {
		s.forget(tx)
	}
}

// recordSeen tells the log of traffic within the window, so that Info and takeovers go by the
// very last request. It never replaces a renewal that is waiting to be written.
func (s *seat) recordSeen(tx engine.Tx) {
	if s.active > 0 {
		s.seen = s.uptime()
	}
	if waiting := tx.Recorded(s.key()); s.seen > s.recorded && (waiting == 0 || waiting == arcs.Seen) {
		seen := s.key().Command(arcs.Seen)
		seen.At = tx.Now() - clock.Time(s.uptime()-s.seen)
		tx.Record(seen, seenLinger)
		s.recorded = s.seen
	}
}

// forget stops tracking the seat, so that its next request asks the rules.
func (s *seat) forget(tx engine.Tx) {
	s.forgotten, s.windowEnd = true, 0
	s.callOffDeparture()
	s.tracker().windows.cancel(tx, s)
	s.tracker().seats.remove(s)
}

func (s *seat) cutAll() {
	for r := s.requests; r != nil; r = r.next {
		r.cut()
	}
}

func (s *seat) cutStreams() {
	for r := s.requests; r != nil; r = r.next {
		if r.streaming {
			r.cut()
		}
	}
}

func (s *seat) cutAfter(delay time.Duration) {
	time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.cutAll()
	})
}
