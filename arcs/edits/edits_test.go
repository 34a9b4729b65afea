package edits

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// desk edits one resource, a second passing at each step.
type desk struct {
	*testing.T
	Records
	now clock.Moment
}

const plan = "plan"

func (d *desk) wait(span time.Duration) {
	d.now.Time += clock.Time(span)
	d.Advance(d.now.Time)
}

func (d *desk) open(user string, source Source) (version uint64) {
	d.wait(time.Second)
	version = d.Version(plan, d.now.Time)
	d.Open(user, plan, &Args{Version: version, Source: source}, d.now.Time)
	return version
}

func (d *desk) hasOpened(user, resource string) bool {
	_, opened := d.Seen(user, resource)
	return opened
}

func (d *desk) save(user string, args Args, outcome Outcome) {
	d.Helper()
	d.wait(time.Second)
	number := d.BeginSave(user, plan, &args, d.now)
	if number == 0 {
		d.Fatalf("%s's save is stale", user)
	}
	if outcome != Pending {
		d.EndSave(user, plan, &Args{Save: number, Outcome: outcome}, d.now)
	}
}

func (d *desk) expectStale(user string, args Args, savedBy string) Save {
	d.Helper()
	latest, _ := d.Conflict(user, plan, &args)
	if d.BeginSave(user, plan, &args, d.now) != 0 || latest.User != savedBy {
		d.Fatalf("%s's save is not stale by %s's: the latest was %+v", user, savedBy, latest)
	}
	return latest
}

func TestStaleUntilOpenedAgainOrOverwritten(t *testing.T) {
	d := &desk{T: t}
	for _, user := range []string{"ann", "bob", "cy"} {
		d.open(user, Editor)
	}
	d.save("bob", Args{}, Saved)
	d.save("bob", Args{}, Saved)
	d.open("ann", Script)
	d.open("ann", Other)
	seen := d.expectStale("ann", Args{}, "bob")
	d.save("ann", Args{Save: seen.Number}, Rejected)
	d.expectStale("ann", Args{}, "bob")

	d.open("cy", Editor)
	d.save("cy", Args{}, Saved)
	seen = d.expectStale("ann", Args{Save: seen.Number}, "cy")
	d.save("ann", Args{Save: seen.Number}, Saved)
	d.expectStale("cy", Args{}, "ann")

	d.save("stranger", Args{}, Saved)
	d.open("bob", Editor)
	d.save("bob", Args{}, Unsure)
	d.expectStale("stranger", Args{}, "bob")
}

func TestAppThatLoadsItsTextByScript(t *testing.T) {
	d := &desk{T: t}
	d.open("ann", Script)
	d.save("bob", Args{}, Saved)
	d.expectStale("ann", Args{}, "bob")
	d.open("ann", Script)
	d.save("ann", Args{}, Saved)
}

func TestPagesOfOneUser(t *testing.T) {
	d := &desk{T: t}
	older, newer := Args{Version: d.open("ann", Editor), Page: 1}, Args{Version: d.open("ann", Editor), Page: 2}
	d.save("ann", newer, Saved)
	d.save("ann", newer, Saved)
	d.open("ann", Editor)
	d.expectStale("ann", older, "ann")
}

func TestAutosaveThatNamesNoPage(t *testing.T) {
	d, autosave := &desk{T: t}, Args{Source: Script}
	oldest := Args{Version: d.open("ann", Editor), Page: 1}
	d.save("bob", Args{}, Saved)
	used, unused := Args{Version: d.open("ann", Editor), Page: 3}, Args{Version: d.open("ann", Editor), Page: 5}
	d.save("ann", autosave, Saved)
	d.save("ann", autosave, Saved)
	d.expectStale("ann", oldest, "ann")
	d.save("ann", used, Saved)
	d.save("ann", autosave, Saved)
	d.expectStale("ann", unused, "ann")
	d.save("ann", used, Saved)

	// A program of hers is no page.
	latest := Args{Version: d.open("ann", Editor), Page: 7}
	d.save("ann", Args{}, Saved)
	d.expectStale("ann", latest, "ann")
}

func TestSaveWithNoAnswerCounts(t *testing.T) {
	d := &desk{T: t}
	d.save("ann", Args{}, Pending)
	d.open("bob", Editor)
	d.wait(time.Minute)
	pending := d.expectStale("bob", Args{}, "ann")
	d.open("bob", Editor)
	d.EndSave("ann", plan, &Args{Save: pending.Number, Outcome: Saved}, d.now)
	d.expectStale("bob", Args{}, "ann")
}

func TestRecordsLastAWeek(t *testing.T) {
	d := &desk{T: t}
	d.open("ann", Editor)
	d.save("bob", Args{}, Saved)
	d.wait(7 * 24 * time.Hour)
	d.expectStale("ann", Args{}, "bob")
	d.wait(2 * time.Hour)
	if d.openings.bytes+d.histories.bytes+len(d.openings.counts)+d.openings.byAge.Len() != 0 {
		t.Error("records are left")
	}
	d.save("ann", Args{}, Saved)
}

func TestRecordsAreBounded(t *testing.T) {
	d := &desk{T: t}
	d.open("ann", Editor)
	for n := range maxUserOpenings + 1 {
		d.wait(time.Second)
		d.Open("crawler", fmt.Sprint("page", n), &Args{}, d.now.Time)
	}
	if !d.hasOpened("ann", plan) || d.hasOpened("crawler", "page0") || !d.hasOpened("crawler", "page1") {
		t.Error("the wrong opening made way")
	}
	long := strings.Repeat("x", 1000)
	for n := range maxTableBytes / len(long) / 2 {
		d.Open(fmt.Sprint(n), long, &Args{}, d.now.Time)
	}
	if d.openings.bytes > maxTableBytes || d.hasOpened("ann", plan) {
		t.Errorf("the openings take %d bytes", d.openings.bytes)
	}
}
