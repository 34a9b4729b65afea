package ledger

import (
	"strconv"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

func TestAFullPeriodDropsNamesButNoTime(t *testing.T) {
	var b book
	const accounts = MaxAccounts + maxGroupsPastBound + 50
	for n := range accounts {
		b.add(0, Account{User: "user" + strconv.Itoa(n), Group: strconv.Itoa(n)}, Use{Held: 1}, 0)
	}
	var held Milliseconds
	named := 0
	for _, e := range b.entries.All() {
		if held += e.Use.Held; e.Account.User != "" {
			named++
		}
	}
	if held != 2*accounts || named != 2*MaxAccounts || b.entries.Len() != 2*(MaxAccounts+maxGroupsPastBound+1) {
		t.Errorf("the day and the month have %d ms in %d entries, of which %d name a user", held, b.entries.Len(), named)
	}
}

func TestOldPeriodsAreDropped(t *testing.T) {
	var b book
	for d := range day(500) {
		b.add(d, Account{User: "ann"}, Use{Held: 1}, 0)
	}
	if b.entries.Len() != DaysKept+MonthsKept || b.find(period{Start: 500 - DaysKept}) == nil {
		t.Errorf("%d entries are left", b.entries.Len())
	}
	if b.trim(clock.Time(404 * 24 * time.Hour)); b.entries.Len() != 0 {
		t.Errorf("%d entries outlast 13 months of no use", b.entries.Len())
	}
}
