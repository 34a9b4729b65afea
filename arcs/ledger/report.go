package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Line is the use of one account in the day or the month that begins at Start.
type Line struct {
	Start time.Time
	Account
	Use
}

// Statement is a Ledger at one instant, with the time that is not booked yet. Any goroutine may read it later.
type Statement struct {
	frozen   Frozen
	unbooked []entry
	today    day
}

// Statement counts the present holders up to a moment. It reads each of their leases.
func (l *Ledger) Statement(at clock.Moment) Statement {
	s := Statement{frozen: l.Freeze(), today: dayOf(at.Wall)}
	for _, t := range l.tabs.All() {
		deadline, units := l.view().Deadline(t.Account.User, t.Pool)
		if use := t.unbooked(deadline, units, at.Time); use.Held > 0 {
			s.unbooked = append(s.unbooked, entry{Account: t.Account, Use: use})
		}
	}
	return s
}

// On reports whether use was being booked.
func (s *Statement) On() bool { return s.frozen.header.On }

// Lines returns the days or the months, oldest first. Accounts to which merge gives the same name share a line.
func (s *Statement) Lines(monthly bool, merge func(Account) Account) (lines []Line) {
	oldest, open := s.today-DaysKept+1, s.frozen.header.Today.periods()[0]
	if monthly {
		open = s.frozen.header.Today.periods()[1]
		oldest = dayOf(clock.Wall(s.today.periods()[1].Start.start().Time().AddDate(0, 1-MonthsKept, 0).UnixMilli()))
	}
	sums := map[day]map[Account]Use{}
	add := func(p period, e *entry) {
		if p.Monthly != monthly || p.Start < oldest {
			return
		}
		if sums[p.Start] == nil {
			sums[p.Start] = map[Account]Use{}
		}
		account := merge(e.Account)
		sums[p.Start][account] = sums[p.Start][account].plus(e.Use)
	}
	for _, e := range s.frozen.entries.All() {
		add(e.Period, e)
	}
	for i := range s.unbooked {
		add(open, &s.unbooked[i])
	}
	for _, start := range slices.Sorted(maps.Keys(sums)) {
		for _, account := range sortedAccounts(sums[start]) {
			lines = append(lines, Line{start.start().Time(), account, sums[start][account]})
		}
	}
	return lines
}

func sortedAccounts[V any](accounts map[Account]V) []Account {
	return slices.SortedFunc(maps.Keys(accounts), func(x, y Account) int {
		return cmp.Or(cmp.Compare(x.User, y.User), cmp.Compare(x.Group, y.Group), cmp.Compare(x.Resource, y.Resource))
	})
}
