package seats

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Request is one request on a seat, from Enter or Follow until Leave.
type Request struct {
	// Cutter, if it is set beforehand, ends the request when the seat is lost.
	Cutter interface{ Cut() }
	// Prompt, if it is set beforehand, says that a refusal is a page whose script asks again at once.
	Prompt bool
	// Fence and Seat are the seat's fence and number, once the request has passed.
	Fence uint64
	Seat  int

	seat *seat
	// The seat's lock guards the rest.
	previous, next *Request
	attached       bool
	// active says that the request is traffic for as long as it is open.
	active    bool
	streaming bool
}

func (r *Request) outlook() Outlook { return Outlook{Holding: true, Fence: r.Fence, Seat: r.Seat} }

// attach is called with the seat's lock.
func (r *Request) attach(s *seat, active bool) {
	r.seat, r.Fence, r.Seat = s, s.fence, int(s.number)
	r.attached, r.active, r.next = true, active, s.requests
	if r.next != nil {
		r.next.previous = r
	}
	s.requests = r
	if active {
		s.active++
		s.callOffDeparture()
	}
}

func (r *Request) detach() {
	if r.previous != nil {
		r.previous.next = r.next
	} else {
		r.seat.requests = r.next
	}
	if r.next != nil {
		r.next.previous = r.previous
	}
	r.attached, r.previous, r.next = false, nil, nil
}

func (r *Request) cut() {
	// Closing a connection can block, and locks are held here.
	if r.Cutter != nil {
		go r.Cutter.Cut()
	}
}

// Leave ends the request. It does nothing if the request did not pass, or has left.
func (r *Request) Leave() {
	r.stopActivity(func(s *seat) {
		s.unused = s.unused && !r.active
		r.detach()
	})
}

// Retreat ends a request that a later gate refused, and gives the seat back if it is still unused.
// A seat that the user queued for is kept, or nobody could ever get through two full gates.
func (r *Request) Retreat() { r.undo(false) }

// TurnAway ends a request that the app refused, and gives the seat back if it is still unused.
func (r *Request) TurnAway() { r.undo(true) }

// challengeTime is how long a seat that was queued for is kept while its user is asked to sign in.
const challengeTime = 15 * time.Second

// Challenge is TurnAway for a request that the app answered by asking for credentials. Clients
// such as git send those only when asked, so if the user queued for the seat, it is kept for a
// short time. Otherwise such a client would go to the back of the queue every time.
func (r *Request) Challenge() {
	if s := r.seat; s != nil {
		s.mu.Lock()
		// The placeholder keeps the seat tracked, so that it is still known to be unused.
		if r.attached && r.active && s.unused && s.queuedFor {
			placeholder := new(Request)
			placeholder.attach(s, false)
			time.AfterFunc(challengeTime, placeholder.endChallenge)
		}
		s.mu.Unlock()
	}
	r.Retreat()
}

func (r *Request) endChallenge() {
	r.stopActivity(func(s *seat) {
		if r.detach(); s.unused && s.active == 0 {
			s.departAfterRequests(s.leave(rules.ReasonUndone))
		}
	})
}

func (r *Request) undo(evenIfQueued bool) {
	r.stopActivity(func(s *seat) {
		if r.detach(); s.unused && (evenIfQueued || !s.queuedFor) && r.active && s.active == 1 {
			s.departAfterRequests(s.leave(rules.ReasonUndone))
		}
	})
}

// Stream says that the request has become a stream. From now on it is traffic only when Heard.
func (r *Request) Stream() {
	r.stopActivity(func(s *seat) {
		s.unused, r.streaming = false, true
		if s.forgotten || s.departure != nil {
			r.cut()
		}
	})
}

// GiveUp gives the seat up once the user's other requests have ended. This request may go on.
func (r *Request) GiveUp() {
	tellNodes := false
	r.stopActivity(func(s *seat) {
		if s.tracker().engine.Clustered() {
			tellNodes = !s.forgotten
		} else {
			s.departAfterRequests(s.leave(rules.ReasonRelease))
		}
	})
	if tellNodes {
		d := &r.seat.tracker().departures
		tx := d.engine.Lock()
		leaving := d.submit(tx, d.begin(tx, r.seat.key(), r.Fence, rules.ReasonRelease))
		tx.Unlock()
		_ = leaving.wait() // Nobody here could hear of a failure.
	}
}

// stopActivity ends the time in which the request is traffic by being open. It first calls
// change with the seat's lock, while the request still counts as active.
func (r *Request) stopActivity(change func(*seat)) {
	s := r.seat
	if s == nil {
		return
	}
	s.mu.Lock()
	if !r.attached {
		s.mu.Unlock()
		return
	}
	change(s)
	uptime := s.uptime()
	pastWindow := uptime >= s.windowEnd
	if r.active {
		r.active, s.needsRenewal = false, s.needsRenewal || pastWindow
		s.see(uptime)
		s.active--
	}
	departure := s.departure
	mayDepart := departure != nil && s.active == 0
	// No timer is left to renew or forget a seat whose window has already ended.
	mustEndWindow := pastWindow && (s.needsRenewal || s.requests == nil)
	s.mu.Unlock()

	// These need the engine's lock, which cannot be taken while the seat's is held.
	if mayDepart {
		s.depart(departure)
	}
	if mustEndWindow {
		tx := s.tracker().engine.Lock()
		defer tx.Unlock()
		s.endWindow(tx)
	}
}

// Heard counts data that the client sent on a stream as traffic. If the holder is overdue, it
// is judged as at any request, except that it takes no other seat and no place.
func (r *Request) Heard() {
	s := r.seat
	s.mu.Lock()
	if uptime := s.uptime(); uptime < s.windowEnd || s.forgotten || s.departure != nil {
		s.see(uptime)
		s.mu.Unlock()
		return
	}
	c := s.renewal()
	s.mu.Unlock()

	c.Op, c.Fence = arcs.Enter, s.fence
	var instant Request
	_, _ = s.tracker().Enter(&c, &instant) // If the store is failing, the next data tries again.
	instant.Leave()
}
