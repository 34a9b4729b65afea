package seats

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/internal/offers"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// cutOffInterval is how often a node that cannot reach its cluster's store looks for requests to end.
const cutOffInterval = 500 * time.Millisecond

// Tracker is safe for concurrent use.
type Tracker struct {
	engine     *engine.Engine
	capacities *capacity.Table
	refused    func(application, group string)
	polls      *offers.Watchers
	seats      table

	// The engine's lock guards the rest.
	windows    windows
	departures departures
	rolls      *rolls
	// reports counts the reports about each seat's pages that are waiting for their commit.
	reports    underWay
	dismissals dismissals
	// latestTerms has those of each gate's latest request, which its next is likely to share.
	latestTerms map[capacity.Gate]*sharedTerms
	// cutOff is nil unless the store of a cluster is failing.
	cutOff *time.Timer
	// args are those of the command that is being looked at. Keeping them here saves an allocation for each.
	args rules.Args
}

// NewTracker starts to track an engine's seats. It calls refused for each request that finds no room.
func NewTracker(e *engine.Engine, capacities *capacity.Table, refused func(application, group string)) *Tracker {
	t := &Tracker{engine: e, capacities: capacities, refused: refused, polls: offers.New(e), latestTerms: map[capacity.Gate]*sharedTerms{}}
	t.reports = underWay{}
	t.dismissals = dismissals{}
	t.rolls = newRolls(e)
	t.seats.byHash = map[uint64]*seat{}
	t.windows = windows{engine: e, timer: engine.IdleTimer(t.windows.endDue)}
	t.departures = departures{engine: e, seats: &t.seats, entering: underWay{}, leaving: underWay{}, postponed: map[arcs.Key]arcs.Command{}}
	e.OnEvent(t.followEvent)
	e.OnCommand(t.followCommand)
	e.OnNotice(t.followNotice)
	return t
}

// track returns the tracked seat for one that the rules have, which it makes if need be.
func (t *Tracker) track(tx engine.Tx, c *arcs.Command, held rules.Seat) *seat {
	s := t.seats.find(c.Key())
	if s == nil {
		s = &seat{user: held.User, resource: held.Resource, fence: held.Fence, number: int32(held.Number)}
		s.terms.Store(t.share(tx, c))
		t.seats.add(s)
	}
	return s
}

func (t *Tracker) share(_ engine.Tx, c *arcs.Command) *sharedTerms {
	gate := capacity.Gate{Application: c.Application, Name: c.Gate}
	latest := t.latestTerms[gate]
	if latest == nil || latest.Terms != c.Terms {
		latest = &sharedTerms{c.Terms, c.Application, t}
		t.latestTerms[gate] = latest
	}
	return latest
}

// heldSeat returns what the rules say of the seat that a command is about.
func heldSeat(tx engine.Tx, c *arcs.Command) (rules.Seat, bool) {
	return tx.View(c.Application).Seat(c.Args())
}

// serves reports whether this node can still answer for a seat. One that is cut off from its
// cluster can until another node could have given the seat away.
func (t *Tracker) serves(tx engine.Tx, held rules.Seat) bool {
	return !tx.Closed() && (!tx.Failing() || tx.SafeFor(held.Standing) > 0 && !t.engine.MayHaveSlept())
}

func (t *Tracker) followEvent(tx engine.Tx, e *arcs.Event) {
	t.dismissals.follow(e, t.engine.Uptime)
	switch {
	case e.Type == rules.Departing:
		t.departures.answer(tx, e.Key(), e.Reason)
	case e.Gated && (e.Type == rules.Released || e.Type == rules.Evicted):
		if s := t.seats.find(e.Key()); s != nil {
			s.lose(tx, e.Reason)
		}
	}
}

func (t *Tracker) followCommand(tx engine.Tx, c *arcs.Command, result arcs.Result) {
	switch c.Op {
	case arcs.Begin:
		// The new session may have a shorter threshold than the user's open windows allow for.
		t.endWindowsOf(tx, c.Application, c.User)
	case arcs.Enter, arcs.Takeover, arcs.Renew:
		if !t.engine.Clustered() {
			return
		}
		if s := t.seats.find(c.Key()); s != nil {
			s.followTraffic(tx, c)
		}
	case arcs.ClosePage:
		t.followClosedPage(tx, c)
	case arcs.Leave, arcs.Depart, arcs.Drained:
		// If Bind still holds the lease, the seat has ended with no event.
		if s := t.seats.find(c.Key()); s != nil && result.Code == rules.Success {
			if _, held := heldSeat(tx, c); !held {
				s.lose(tx, c.Reason)
			}
		}
	}
}

func (t *Tracker) endWindowsOf(tx engine.Tx, application, user string) {
	for resource := range tx.View(application).SeatsOf(user) {
		if s := t.seats.find(arcs.Key{Application: application, User: user, Resource: resource}); s != nil {
			s.endWindow(tx)
		}
	}
}

func (t *Tracker) followNotice(tx engine.Tx, what engine.Notice) {
	switch what {
	case engine.Interrupted:
		t.seats.each(tx, func(s *seat) { s.endWindow(tx) })
	case engine.Reloaded:
		t.seats.each(tx, func(s *seat) { s.recheck(tx) })
	case engine.Halted:
		t.seats.each(tx, func(s *seat) { s.lose(tx, rules.ReasonIdle) })
	case engine.Doubted:
		for key := range tx.Doubts() {
			t.endWindowsOf(tx, key.Application, key.User)
		}
	case engine.Failed:
		if t.cutOff == nil && t.engine.Clustered() {
			t.cutOff = time.AfterFunc(0, t.cutUnsafeSeats)
		}
	case engine.Recovered:
		go t.departures.resumePostponed()
	}
}

// cutUnsafeSeats ends the requests on seats that another node may have given away, and repeats
// for as long as this node is cut off.
func (t *Tracker) cutUnsafeSeats() {
	tx := t.engine.Lock()
	defer tx.Unlock()
	if !tx.Failing() || tx.Closed() {
		t.cutOff = nil
		return
	}
	t.seats.each(tx, func(s *seat) {
		if held, ok := heldSeat(tx, new(s.renewal())); !ok || !t.serves(tx, held) {
			s.lose(tx, rules.ReasonIdle)
		}
	})
	t.cutOff.Reset(cutOffInterval)
}

// StillNeeded reports whether closing the engine would doom requests that are open. In a cluster
// it would, because the other nodes go on and nothing else would renew those seats.
func (t *Tracker) StillNeeded() (needed bool) {
	if !t.engine.Clustered() {
		return false
	}
	tx := t.engine.Lock()
	defer tx.Unlock()
	t.seats.each(tx, func(s *seat) {
		s.mu.Lock()
		defer s.mu.Unlock()
		needed = needed || s.requests != nil
	})
	return needed
}

// RefreshIdle corrects the idle times of members whose latest requests the log does not know of yet.
func (t *Tracker) RefreshIdle(application string, members []rules.Member) {
	for i := range members {
		m := &members[i]
		if s := t.seats.find(arcs.Key{Application: application, User: m.User, Resource: m.Resource}); s != nil {
			s.mu.Lock()
			if s.active > 0 {
				m.Idle = 0
			} else if s.seen > 0 {
				m.Idle = min(m.Idle, t.engine.Uptime()-s.seen)
			}
			s.mu.Unlock()
		}
	}
}
