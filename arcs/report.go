package arcs

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// Report is the answer to Info. Its rows come oldest first, and are those of
// one instant however late they are read. Any goroutine may read them.
type Report struct {
	Time     time.Time
	Users    iter.Seq[UserRow]
	Bindings iter.Seq[BindingRow]
}

// UserRow describes one user.
type UserRow struct {
	User      string
	Initial   time.Time
	Activity  time.Time
	Threshold float64
}

// BindingRow describes one binding.
type BindingRow struct {
	User     string
	Resource string
	Initial  time.Time
	Update   time.Time
	Capacity int32
	Data     string
}

// mostCopied is the largest pool whose rows a report copies. A larger one is
// read from a frozen view, later and by the reader.
const mostCopied = 512

// reading is a binding with the records that its rows draw on.
type reading struct {
	user     *user
	binding  *binding
	resource string
}

// Report reads the users and bindings that match, as of the given wall time.
// An empty name matches all.
func (s *State) Report(application, userName, resource string, wall Wall) Report {
	users, bindings := func() []*user { return nil }, func() []reading { return nil }
	if a := s.byName[application]; a != nil {
		var ps slot
		if resource != "" {
			ps = a.poolByName.find(resource)
		}
		switch {
		case resource != "" && ps == 0:
		case a.freezesFor(userName, ps):
			users, bindings = a.freeze().match(ps)
		default:
			copiedUsers, copiedBindings := a.copyMatches(userName, ps)
			users = func() []*user { return slices.Clone(copiedUsers) }
			bindings = func() []reading { return slices.Clone(copiedBindings) }
		}
	}
	return Report{
		Time:     wall.Time(),
		Users:    rows(users, func(u *user) uint64 { return u.number }, (*user).row),
		Bindings: rows(bindings, func(r reading) uint64 { return r.binding.fence }, reading.row),
	}
}

func (a *application) freezesFor(userName string, ps slot) bool {
	return userName == "" && (ps == 0 || a.pools.At(ps).holders.Len() > mostCopied)
}

// Rows estimates the records that the answers to the calls would keep: those
// copied while other calls wait, and those of frozen views.
func (s *State) Rows(calls []Call) (copied, frozen int) {
	grants := 0
	for i := range calls {
		switch c := &calls[i]; {
		case c.Op == Bind || c.Op == Claim:
			grants++
		case c.Op == Requests:
			copied += messages.MaxReceived
		case c.Progress != nil:
			copied += work.PageRecords
		case c.Info:
			a := s.readable(c.Application)
			us, ps := a.userByName.find(c.User), a.poolByName.find(c.Resource)
			switch {
			case c.Resource != "" && (ps == 0 || c.User != ""):
			case a.freezesFor(c.User, ps):
				frozen = a.users.Len() + a.bindings.Len()
			case ps != 0:
				copied += 2 * a.pools.At(ps).holders.Len()
			case us != 0:
				copied += len(a.users.At(us).bindings()) + grants
			default:
				copied += grants
			}
		}
	}
	return copied, frozen
}

func rows[Record, Row any](records func() []Record, age func(Record) uint64, row func(Record) Row) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		sorted := records()
		slices.SortFunc(sorted, func(x, y Record) int { return cmp.Compare(age(x), age(y)) })
		for _, record := range sorted {
			if !yield(row(record)) {
				return
			}
		}
	}
}

// copyMatches copies the records of one user, or else of one pool.
func (a *application) copyMatches(userName string, ps slot) (users []*user, bindings []reading) {
	copyBinding := func(owner *user, bs slot) {
		b := new(*a.bindings.At(bs))
		bindings = append(bindings, reading{owner, b, a.pools.At(b.pool).name})
	}
	copyHolder := func(bs slot) {
		owner := new(*a.users.At(a.bindings.At(bs).user))
		users = append(users, owner)
		copyBinding(owner, bs)
	}
	us := a.userByName.find(userName)
	switch {
	case userName == "":
		for e := range a.pools.At(ps).holders.All() {
			copyHolder(e.Slot)
		}
	case ps != 0:
		if bs := a.bindingIn(us, ps); bs != 0 {
			copyHolder(bs)
		}
	case us != 0:
		users = []*user{new(*a.users.At(us))}
		for _, bs := range users[0].bindings() {
			copyBinding(users[0], bs)
		}
	}
	return users, bindings
}

// frozen is an application's records at one instant. The lists and sets inside
// them go on changing, and must not be read.
type frozen struct {
	users    paged.View[user]
	bindings paged.View[binding]
	pools    paged.View[pool]
	queues   paged.View[queue]
	places   paged.View[place]
}

func (a *application) freeze() frozen {
	return frozen{a.users.Freeze(), a.bindings.Freeze(), a.pools.Freeze(), a.queues.Freeze(), a.places.Freeze()}
}

// match selects the records of one pool, or all if ps is 0.
func (f frozen) match(ps slot) (users func() []*user, bindings func() []reading) {
	bindings = func() (matches []reading) {
		if ps == 0 {
			matches = make([]reading, 0, f.bindings.Slots())
		}
		for _, b := range f.bindings.All() {
			if ps == 0 || b.pool == ps {
				matches = append(matches, reading{f.users.At(b.user), b, f.pools.At(b.pool).name})
			}
		}
		return matches
	}
	users = func() (matches []*user) {
		if ps != 0 {
			for _, r := range bindings() {
				matches = append(matches, r.user)
			}
			return matches
		}
		matches = make([]*user, 0, f.users.Slots())
		for _, u := range f.users.All() {
			matches = append(matches, u)
		}
		return matches
	}
	return users, bindings
}

func (u *user) row() UserRow {
	return UserRow{User: u.name, Initial: u.initial.Time(), Activity: u.activity.Time(), Threshold: u.session.Threshold}
}

func (r reading) row() BindingRow {
	b := r.binding
	capacity := b.capacity
	if !b.byAPI() && b.gate.Capacity != Unlimited {
		capacity = b.gate.Capacity
	}
	return BindingRow{
		User: r.user.name, Resource: r.resource, Initial: b.initial.Time(), Update: b.update.Time(),
		Capacity: capacity, Data: b.hold().data,
	}
}
