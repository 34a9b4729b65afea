package ledger

import (
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// Replay depends on these values.
const (
	// DaysKept and MonthsKept are how far the ledger reaches back.
	DaysKept   = 35
	MonthsKept = 13
	// MaxAccounts and maxNameBytes bound the accounts of one day or month that name a user.
	MaxAccounts  = 20_000
	maxNameBytes = 2 << 20
	// maxGroupsPastBound is how many more accounts a full period has for groups alone.
	maxGroupsPastBound = 1000
	oneDay             = 24 * time.Hour
)

// day counts days of UTC from the Unix epoch.
type day int32

func dayOf(wall clock.Wall) day { return day(int64(wall) / oneDay.Milliseconds()) }
func (d day) start() clock.Wall { return clock.Wall(int64(d) * oneDay.Milliseconds()) }

// period is a day, or the month that begins with that day. The tags here and below are the stored form.
type period struct {
	Start   day  `cbor:"1,keyasint,omitempty"`
	Monthly bool `cbor:"2,keyasint,omitempty"`
}

func (d day) periods() [2]period {
	return [2]period{{d, false}, {d - day(d.start().Time().Day()-1), true}}
}

// kept is how many periods of this kind are kept, and the longest that they can last together.
func (p period) kept() (int, clock.Time) {
	if p.Monthly {
		return MonthsKept, clock.Time(MonthsKept * 31 * oneDay)
	}
	return DaysKept, clock.Time(DaysKept * oneDay)
}

// Account is what use is booked to.
type Account struct {
	// User is empty for all those who found the period full.
	User  string `cbor:"1,keyasint,omitempty"`
	Group string `cbor:"2,keyasint,omitempty"`
	// Resource is one of a bounded set of names, such as a gate's resource with its placeholders.
	Resource string `cbor:"3,keyasint,omitempty"`
}

func (a Account) bytes() int { return len(a.User) + len(a.Group) + len(a.Resource) }

// Milliseconds is a length of time. A time.Duration would overflow within a month for a group of 3,500 holders.
type Milliseconds int64

func millisecondsOf(t clock.Time) Milliseconds { return Milliseconds(time.Duration(t).Milliseconds()) }

// Use is the figures of one account.
type Use struct {
	// Held is the time for which leases were held while current, counted once for each of their units.
	Held Milliseconds `cbor:"1,keyasint,omitempty"`
	// Sessions counts the stretches of that time. Each begins with a grant, or when an overdue holder comes back.
	Sessions int `cbor:"2,keyasint,omitempty"`
	// Waits counts the grants that came from the queue, and Waited sums their waits.
	Waits  int          `cbor:"3,keyasint,omitempty"`
	Waited Milliseconds `cbor:"4,keyasint,omitempty"`
}

// entry is the use of one account in one period.
type entry struct {
	Period  period  `cbor:"1,keyasint"`
	Account Account `cbor:"2,keyasint"`
	Use     Use     `cbor:"3,keyasint"`
}

func (u Use) plus(more Use) Use {
	return Use{u.Held + more.Held, u.Sessions + more.Sessions, u.Waits + more.Waits, u.Waited + more.Waited}
}

// pageHeader says that a period has been begun, and at what lease time.
type pageHeader struct {
	Period period     `cbor:"1,keyasint"`
	Begun  clock.Time `cbor:"2,keyasint,omitempty"`
}

// page finds the entries of one period.
type page struct {
	pageHeader
	byAccount map[Account]paged.Ref
	nameBytes int
}

// book has the entries, and keeps them within their bounds.
type book struct {
	entries paged.Table[entry]
	// pages is in the order in which they were begun.
	pages []*page
}

func (b *book) find(p period) *page {
	for _, candidate := range slices.Backward(b.pages) {
		if candidate.Period == p {
			return candidate
		}
	}
	return nil
}

func (b *book) open(p period, now clock.Time) *page {
	found := b.find(p)
	if found == nil {
		found = &page{pageHeader: pageHeader{p, now}, byAccount: map[Account]paged.Ref{}}
		b.pages = append(b.pages, found)
		b.trim(now)
	}
	return found
}

// add books use to a day and to its month.
func (b *book) add(d day, account Account, use Use, now clock.Time) {
	for _, p := range d.periods() {
		e := b.entryOf(b.open(p, now), account)
		e.Use = e.Use.plus(use)
	}
}

// entryOf returns an account's entry. In a full period it drops the user, and then the group too.
func (b *book) entryOf(p *page, account Account) *entry {
	if p.byAccount[account] == 0 && (len(p.byAccount) >= MaxAccounts || p.nameBytes >= maxNameBytes) {
		account.User = ""
		if p.byAccount[account] == 0 && (len(p.byAccount) >= MaxAccounts+maxGroupsPastBound || p.nameBytes >= 2*maxNameBytes) {
			account = Account{}
		}
	}
	if p.byAccount[account] == 0 {
		b.insert(p, entry{Period: p.Period, Account: account})
	}
	return b.entries.At(p.byAccount[account])
}

func (b *book) insert(p *page, e entry) {
	p.byAccount[e.Account] = b.entries.Add(e)
	p.nameBytes += e.Account.bytes()
}

// trim goes by count and by lease time, and not by date, so that a wrong clock cannot wipe the ledger.
func (b *book) trim(now clock.Time) {
	newer := map[bool]int{}
	for i, p := range slices.Backward(b.pages) {
		newer[p.Period.Monthly]++
		if most, longest := p.Period.kept(); newer[p.Period.Monthly] > most || now-p.Begun > longest {
			for _, ref := range p.byAccount {
				b.entries.Remove(ref)
			}
			b.pages[i] = nil
		}
	}
	b.pages = slices.DeleteFunc(b.pages, func(p *page) bool { return p == nil })
}
