package rules

import (
	"fmt"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules/queue"
)

// Restorer fills new Leases from a snapshot, and refuses records that contradict each
// other. It calls no hooks.
//
// New tables give out refs in order from 1, so a stored position is already the right ref.
type Restorer struct {
	ls     *Leases
	queues *queue.Restorer
}

// Restore starts to fill Leases that are new.
func (ls *Leases) Restore(c Counters) *Restorer {
	ls.lastFence, ls.lastUser = c.LastFence, c.LastUser
	return &Restorer{ls, ls.queues.Restore(c.LastArrival, c.ExcusedUntil)}
}

// Add takes the next records, in the order in which they were stored.
func (r *Restorer) Add(s *Stored) error {
	for i := range s.Users {
		if err := r.addUser(&s.Users[i]); err != nil {
			return err
		}
	}
	for _, name := range s.Resources {
		if r.ls.poolByName.find(name) != 0 {
			return fmt.Errorf("resource %q comes twice", name)
		}
		r.ls.insertPool(name)
	}
	for i := range s.Leases {
		if err := r.addLease(&s.Leases[i]); err != nil {
			return err
		}
	}
	for _, header := range s.Queues {
		if !r.hasPool(header.Pool) {
			return fmt.Errorf("queue %d names no resource", header.Number)
		}
		if err := r.queues.AddQueue(header); err != nil {
			return err
		}
	}
	for _, place := range s.Places {
		if r.ls.leaseIn(r.ls.userByName.find(place.User), place.Pool) != 0 {
			return fmt.Errorf("place %d is for a user who already holds", place.Arrival)
		}
		if err := r.queues.AddPlace(place); err != nil {
			return err
		}
	}
	for _, stored := range s.Rates {
		if err := r.ls.rates.restore(stored); err != nil {
			return err
		}
	}
	return nil
}

func (r *Restorer) hasPool(position ref) bool {
	return position != 0 && int(position) <= r.ls.pools.Len()
}

func (r *Restorer) addUser(u *storedUser) error {
	if r.ls.userByName.find(u.Name) != 0 {
		return fmt.Errorf("user %q comes twice", u.Name)
	}
	if u.Number > r.ls.lastUser {
		return fmt.Errorf("user %d is past the last user, %d", u.Number, r.ls.lastUser)
	}
	userRef := r.ls.insertUser(user{name: u.Name, number: u.Number, initial: u.Initial, activity: u.Activity, begun: u.Begun, session: u.Session})
	r.ls.users.At(userRef).setToken(u.Token)
	return nil
}

func (r *Restorer) addLease(l *storedLease) error {
	ls := r.ls
	switch {
	case l.User == 0 || int(l.User) > ls.users.Len() || !r.hasPool(l.Resource):
		return fmt.Errorf("lease %d names no user or no resource", l.Fence)
	case l.Fence > ls.lastFence:
		return fmt.Errorf("lease %d is past the last fence, %d", l.Fence, ls.lastFence)
	case !l.Bound && l.Seat == nil:
		return fmt.Errorf("lease %d is held by neither Bind nor a gate", l.Fence)
	case ls.leaseIn(l.User, l.Resource) != 0 || !ls.pools.At(l.Resource).seatNumbers.IsFree(l.SeatNumber):
		return fmt.Errorf("lease %d repeats a holder or a seat number", l.Fence)
	}
	leaseRef := ls.insertLease(lease{
		holding: holding{l.User, l.Resource}, fence: l.Fence, seatNumber: l.SeatNumber, initial: l.Initial, update: l.Update,
	})
	if l.Bound {
		units, err := l.restoredUnits(ls.pools.At(l.Resource))
		if err != nil {
			return err
		}
		ls.setBinding(leaseRef, l.Capacity, binding{l.Data, l.Waits, units})
	}
	if l.Seat != nil {
		ls.gates.setSeat(leaseRef, l.Seat.restored(&ls.gates))
	}
	return nil
}

// restoredUnits checks the seat numbers of a lease whose first is already taken.
func (l *storedLease) restoredUnits(p *pool) (units *Units, err error) {
	for i, number := range l.ExtraSeats {
		if i+1 >= MaxCount || number < 0 || !p.seatNumbers.IsFree(number) || slices.Contains(l.ExtraSeats[:i], number) {
			return nil, fmt.Errorf("lease %d repeats a seat number, or has too many", l.Fence)
		}
	}
	if len(l.ExtraSeats) > 0 {
		units = &Units{Seats: slices.Concat([]int32{l.SeatNumber}, l.ExtraSeats)}
	}
	return units, nil
}

// Finish must follow the last Add. It drops any pool that nobody holds or waits for,
// which nothing else would ever do.
func (r *Restorer) Finish() {
	r.queues.Finish()
	r.ls.deadlines.rebuild()
	for poolRef, p := range r.ls.pools.All() {
		if p.holders.Len() == 0 && r.ls.queues.Of(poolRef) == nil {
			r.ls.deletePool(poolRef)
		}
	}
}
