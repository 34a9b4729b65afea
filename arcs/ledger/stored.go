package ledger

import (
	"fmt"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// Stored is some of a Ledger, in one part of a snapshot. The tags are its stored form.
type Stored struct {
	Header  Header       `cbor:"1,keyasint,omitzero"`
	Pages   []pageHeader `cbor:"2,keyasint,omitempty"`
	Entries []entry      `cbor:"3,keyasint,omitempty"`
	Tabs    []tab        `cbor:"4,keyasint,omitempty"`
}

// Frozen is a Ledger at one instant. Any goroutine may read it later.
type Frozen struct {
	header  Header
	pages   []pageHeader
	entries paged.View[entry]
	tabs    paged.View[tab]
}

// Freeze copies almost nothing.
func (l *Ledger) Freeze() Frozen {
	f := Frozen{header: l.header, entries: l.book.entries.Freeze(), tabs: l.tabs.Freeze()}
	for _, p := range l.book.pages {
		f.pages = append(f.pages, p.pageHeader)
	}
	return f
}

// Store appends the records to into, one by one. After each it calls added with the size of
// the record's text. That may empty into, or return false to stop.
func (f *Frozen) Store(into *Stored, added func(textBytes int) bool) bool {
	into.Header, into.Pages = f.header, f.pages
	for _, e := range f.entries.All() {
		if into.Entries = append(into.Entries, *e); !added(e.Account.bytes()) {
			return false
		}
	}
	for _, t := range f.tabs.All() {
		if into.Tabs = append(into.Tabs, *t); !added(t.Account.bytes() + len(t.Pool)) {
			return false
		}
	}
	return true
}

// Restore adds stored records, after the leases that they are about.
func (l *Ledger) Restore(s *Stored) error {
	if s.Header != (Header{}) {
		l.header = s.Header
	}
	for _, header := range s.Pages {
		if l.book.find(header.Period) != nil {
			return fmt.Errorf("day %d comes twice in the ledger", header.Period.Start)
		}
		l.book.pages = append(l.book.pages, &page{pageHeader: header, byAccount: map[Account]paged.Ref{}})
	}
	for _, e := range s.Entries {
		p := l.book.find(e.Period)
		if p == nil || p.byAccount[e.Account] != 0 {
			return fmt.Errorf("the ledger's entry for %q comes twice, or has no period", e.Account.User)
		}
		l.book.insert(p, e)
	}
	for _, t := range s.Tabs {
		if _, holds := l.view().Holder(t.Account.User, t.Pool); !holds || l.byHolding[holding{t.Account.User, t.Pool}] != 0 {
			return fmt.Errorf("the ledger counts lease %d twice, or there is no such lease", t.Fence)
		}
		l.insert(t)
	}
	return nil
}

// Absorb adds the entries of a Ledger that an import replaces. Where both have an entry, the
// higher figures stand, since a backup may be restored to its own store.
func (l *Ledger) Absorb(other *Ledger) {
	for _, theirs := range other.book.pages {
		ours := l.book.open(theirs.Period, l.leases.Now().Time)
		for _, account := range sortedAccounts(theirs.byAccount) {
			use, e := other.book.entries.At(theirs.byAccount[account]).Use, l.book.entryOf(ours, account)
			e.Use = Use{max(e.Use.Held, use.Held), max(e.Use.Sessions, use.Sessions), max(e.Use.Waits, use.Waits), max(e.Use.Waited, use.Waited)}
		}
	}
}
