package arcs

import (
	"errors"
	"fmt"
)

// No store reaches these, and the rules' sums would overflow not far past them.
const (
	latestTime    Time = 4.6e18 // 145 years of service
	latestWall    Wall = 1e14   // the year 5138
	highestNumber      = 4e18
)

// Check says why a stored moment cannot be one that an engine wrote.
func (m Moment) Check() error {
	if m.Time < 0 || m.Time > latestTime || m.Wall > latestWall || m.Wall < -latestWall {
		return fmt.Errorf("the lease time %d or the wall time %d is out of range", m.Time, m.Wall)
	}
	if m.FenceFloor > highestNumber {
		return fmt.Errorf("the counter %d is out of range", m.FenceFloor)
	}
	return nil
}

// checkRange refuses clocks and counters that could not go on rising.
func (c *Chunk) checkRange() error {
	err, highest := Moment{Time: c.Time}.Check(), c.FenceFloor
	if h := c.Application; h != nil {
		err = errors.Join(err, Moment{Time: Time(h.Usage.Now), Wall: Wall(h.Usage.Wall)}.Check())
		highest = max(highest, h.LastFence, h.LastUser, h.LastArrival, h.LastRequest, h.Usage.LastEpisode)
	}
	if c.Feed.Header != nil {
		highest = max(highest, c.Feed.Header.LastID)
	}
	if highest > highestNumber {
		return fmt.Errorf("the counter %d is out of range", highest)
	}
	return err
}

// Restorer builds a State from a snapshot's chunks, in order.
type Restorer struct {
	state   *State
	current *application
	// arrivals and queueNumbers are those met in the current application.
	arrivals, queueNumbers map[uint64]bool
}

// NewRestorer starts from an empty state.
func NewRestorer() *Restorer { return &Restorer{state: NewState()} }

// Add takes the next chunk, or says how it contradicts the earlier ones.
func (r *Restorer) Add(c *Chunk) error {
	if err := c.checkRange(); err != nil {
		return err
	}
	r.state.now, r.state.fenceFloor = max(r.state.now, c.Time), max(r.state.fenceFloor, c.FenceFloor)
	if h := c.Application; h != nil {
		if r.state.byName[h.Name] != nil {
			return fmt.Errorf("application %q comes twice", h.Name)
		}
		r.current = r.state.application(h.Name)
		r.current.lastFence, r.current.lastUser, r.current.lastArrival = h.LastFence, h.LastUser, h.LastArrival
		r.current.usage.RestoreClock(h.Usage)
		r.current.mail.Continue(h.LastRequest)
		r.arrivals, r.queueNumbers = map[uint64]bool{}, map[uint64]bool{}
	}
	a := r.current
	if a == nil && len(c.Users)+len(c.Resources)+len(c.Bindings)+len(c.Queues)+len(c.Places)+len(c.Series)+len(c.Episodes)+len(c.Requests)+len(c.Work) > 0 {
		return errors.New("records come before any application")
	}
	if a == nil {
		return nil
	}
	if err := a.restoreLeases(c); err != nil {
		return err
	}
	if err := r.restoreWaiting(c); err != nil {
		return err
	}
	for _, request := range c.Requests {
		if err := a.mail.Restore(request); err != nil {
			return err
		}
	}
	for i := range c.Work {
		if err := a.work.Restore(&c.Work[i]); err != nil {
			return err
		}
	}
	return errors.Join(a.usage.Restore(c.Series, c.Episodes), a.feed.Restore(&c.Feed))
}

func (a *application) restoreLeases(c *Chunk) error {
	for _, u := range c.Users {
		if a.userByName.find(u.Name) != 0 {
			return fmt.Errorf("user %q comes twice", u.Name)
		}
		if u.Number > a.lastUser {
			return fmt.Errorf("user %d is past the last user, %d", u.Number, a.lastUser)
		}
		us := a.insertUser(user{name: u.Name, number: u.Number, initial: u.Initial, activity: u.Activity, begun: u.Begun, session: u.Session})
		a.users.At(us).setToken(u.Token)
	}
	for _, name := range c.Resources {
		if a.poolByName.find(name) != 0 {
			return fmt.Errorf("resource %q comes twice", name)
		}
		a.addPool(name)
	}
	for i := range c.Bindings {
		if err := a.restoreBinding(&c.Bindings[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Restorer) restoreWaiting(c *Chunk) error {
	a := r.current
	known := func(ps slot) bool { return ps != 0 && int(ps) <= a.pools.Len() }
	for _, q := range c.Queues {
		if !known(q.Resource) || a.pools.At(q.Resource).queue != 0 {
			return fmt.Errorf("queue %d names no resource, or one that has a queue", q.Number)
		}
		if r.queueNumbers[q.Number] || q.Number > a.lastArrival {
			return fmt.Errorf("queue %d comes twice, or is past the last arrival", q.Number)
		}
		r.queueNumbers[q.Number] = true
		a.insertQueue(q)
	}
	for _, w := range c.Places {
		if !known(w.Resource) || a.pools.At(w.Resource).queue == 0 {
			return fmt.Errorf("place %d names no queue", w.Arrival)
		}
		if r.arrivals[w.Arrival] || w.Arrival > a.lastArrival {
			return fmt.Errorf("place %d comes twice, or is past the last arrival", w.Arrival)
		}
		if a.placeOf(w.User, w.Resource) != 0 || a.bindingIn(a.userByName.find(w.User), w.Resource) != 0 {
			return fmt.Errorf("place %d is for a user who already waits or holds", w.Arrival)
		}
		r.arrivals[w.Arrival] = true
		a.insertPlace(w)
	}
	return nil
}

// restoreBinding relies on a new table giving out its slots in order.
func (a *application) restoreBinding(b *storedBinding) error {
	if b.User == 0 || int(b.User) > a.users.Len() || b.Resource == 0 || int(b.Resource) > a.pools.Len() {
		return fmt.Errorf("grant %d names no user or no resource", b.Fence)
	}
	if b.Fence > a.lastFence {
		return fmt.Errorf("grant %d is past the last fence, %d", b.Fence, a.lastFence)
	}
	if !b.ByAPI && b.Gate == nil {
		return fmt.Errorf("grant %d is held by neither Bind nor a gate", b.Fence)
	}
	h := holding{b.User, b.Resource}
	if a.bindingIn(h.user, h.pool) != 0 || !a.pools.At(h.pool).seats.IsFree(b.Seat) {
		return fmt.Errorf("grant %d repeats a binding or a seat", b.Fence)
	}
	bs := a.insertBinding(binding{holding: h, fence: b.Fence, seat: b.Seat, initial: b.Initial, update: b.Update})
	if b.ByAPI {
		a.setAPI(bs, b.Capacity, apiHold{b.Data, b.Waits})
	}
	if b.Gate != nil {
		a.setGate(bs, *b.Gate)
	}
	return nil
}

// State returns what the chunks stood for.
func (r *Restorer) State() *State {
	for _, a := range r.state.applications {
		a.refileAll()
		a.feed.Restored()
		for ps, p := range a.pools.All() {
			a.stirChunk(p.name)
			// Nothing else would ever forget an empty queue, or a resource that nobody holds.
			if p.queue != 0 && a.queueOf(ps).everyone.Len() == 0 {
				a.removeQueue(ps)
			}
			a.settlePool(ps)
		}
	}
	return r.state
}
