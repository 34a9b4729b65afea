package arcs_test

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

// metered is a state whose clocks start on a Monday at midnight.
type metered struct {
	*arcs.State
	t      *testing.T
	moment clock.Moment
}

func newMetered(t *testing.T) *metered {
	m := &metered{arcs.NewState(), t, clock.Moment{Wall: clock.Wall(monday.UnixMilli())}}
	m.wait(0)
	return m
}

func (m *metered) wait(length time.Duration) {
	m.moment.Time += clock.Time(length)
	m.step(length)
}

// step moves only the wall clock.
func (m *metered) step(length time.Duration) {
	m.moment.Wall += clock.Wall(length.Milliseconds())
	m.Advance(m.moment)
}

func (m *metered) give(want rules.Code, commands ...arcs.Command) {
	m.t.Helper()
	for _, c := range commands {
		mustGive(m.t, m.State, c, want)
	}
}

func (m *metered) rows(resource string, step time.Duration) []usage.Row {
	return usageOf(m.View(app, m.moment), resource, step)
}

func (m *metered) reports() []usage.Report {
	return slices.Collect(m.View(app, m.moment).Usage("", time.Hour))
}

// storedBytes leaves out the journal of events, which has bounds of its own.
func (m *metered) storedBytes() int {
	return len(slices.Concat(encodeParts(m.t, func(yield func(*arcs.Part) bool) {
		for chunk := range m.Snapshot() {
			if chunk.Feed = (events.Stored{}); !yield(chunk) {
				return
			}
		}
	})...))
}

func sum(rows []usage.Row) (total usage.Row) {
	for _, row := range rows {
		total.Demand = max(total.Demand, row.Demand)
		total.Refused += row.Refused
		total.Full += row.Full
	}
	return total
}

func TestUsageReachesBackThirteenMonths(t *testing.T) {
	m := newMetered(t)
	m.give(rules.Success, begin("job", 0), bind("job", "pool", 1))
	m.wait(400 * day)
	size := m.storedBytes()
	m.wait(100 * day)
	if grown := m.storedBytes(); grown > size+16 {
		t.Errorf("a full history grew from %d to %d bytes", size, grown)
	}
	now := m.moment.Wall.Time()
	for step, reach := range map[time.Duration]time.Duration{time.Hour: 397 * day, usage.FineStep: 2 * day} {
		var want []usage.Row
		for start := now.Add(-reach); !start.After(now); start = start.Add(step) {
			want = append(want, usage.Row{Start: start, Peak: 1, Demand: 1, Capacity: 1, Full: min(step, now.Sub(start))})
		}
		expectUsage(t, "the history by "+step.String(), m.rows("pool", step), want)
	}

	// Rows age though nothing is written, and in the end their pool is forgotten.
	m.give(rules.Success, leavePool("job"))
	m.wait(time.Hour)
	later := clock.Moment{Time: m.moment.Time + clock.Time(2*day), Wall: m.moment.Wall + clock.Wall((2 * day).Milliseconds())}
	if rows := usageOf(m.View(app, later), "pool", usage.FineStep); len(rows) > 0 {
		t.Errorf("two days after the last use there are %d fine rows", len(rows))
	}
	m.wait(398 * day)
	m.wait(time.Hour)
	if size := m.storedBytes(); size > 200 || m.reports() != nil {
		t.Errorf("13 months after the last use there are %d bytes and %d reports", size, len(m.reports()))
	}
}

func TestSteppedWallClockLosesNoUsage(t *testing.T) {
	for _, step := range []time.Duration{time.Minute, 20 * time.Minute, 3 * time.Hour, 30 * day, 3650 * day} {
		for _, step := range []time.Duration{step, -step} {
			m := newMetered(t)
			m.give(rules.Success, enter("alice", "pool", 1, 0))
			m.wait(day + 10*time.Minute)
			for i, user := range []string{"bob", "carol"} {
				m.step(step * time.Duration(1-2*i))
				m.give(rules.Refused, enter(user, "pool", 1, 60))
				m.wait(10 * time.Minute)
			}
			rows := m.rows("pool", time.Hour)
			// A row that is lived through twice shows an hour full at most, and
			// one more than 13 months old is not shown.
			if got := sum(rows); got.Full < day+20*time.Minute || got.Full > day+30*time.Minute || got.Refused != 2 && step != -3650*day {
				t.Errorf("after a step of %v and back, the history comes to %+v", step, got)
			}
			for i := 1; i < len(rows); i++ {
				if !rows[i].Start.After(rows[i-1].Start) {
					t.Errorf("after a step of %v and back, %v follows %v", step, rows[i].Start, rows[i-1].Start)
				}
			}
			if len(rows) > 27 {
				t.Errorf("a step of %v made up rows: there are %d", step, len(rows))
			}
		}
	}
}

func TestFurtherPoolsShareOneHistory(t *testing.T) {
	m := newMetered(t)
	request := func(user, document string) arcs.Command {
		c := enter(user, document, 1, 60)
		c.Gate = "doc:{path}"
		return c
	}
	m.give(rules.Success, begin("program", 0), begin("other", 0))
	for _, name := range numbered("", 500) {
		m.give(rules.Success, bind("program", "lock"+name, 1), request("editor"+name, "doc:"+name))
	}
	// The locks have left room for these.
	for _, name := range numbered("licence", 500) {
		m.give(rules.Success, bind("program", name, 5))
	}
	m.give(rules.Success, bind("other", "licence499", 5))
	m.give(rules.Refused, request("late", "doc:498"), request("late", "doc:499"), request("late", "doc:499"), bind("other", "lock499", 1))

	own, shared := map[string]int{}, map[string]usage.Row{}
	for _, report := range m.reports() {
		if report.Rest {
			shared[report.Resource] = sum(report.Rows)
		} else {
			own[strings.TrimRight(report.Resource, "0123456789")]++
		}
	}
	if own["lock"] != usage.MaxLocks || own["doc:"] != usage.MaxLocks || own["licence"] != usage.MaxPools {
		t.Errorf("these have histories of their own: %v", own)
	}
	if len(shared) != 2 || shared["doc:{path}"] != (usage.Row{Demand: 1, Refused: 2}) || shared[usage.RestOfAPI] != (usage.Row{Demand: 2, Refused: 1}) {
		t.Errorf("the shared histories are %+v", shared)
	}
	for resource, want := range map[string]string{"licence0": "licence0", "licence499": "", "doc:0": "doc:{path}"} {
		if got := m.View(app, m.moment).Group(resource); got != want {
			t.Errorf("%s counts under %s, want %s", resource, got, want)
		}
	}
}

func TestEpisodesAreBounded(t *testing.T) {
	m := newMetered(t)
	refuse := func(user, resource string) arcs.Command {
		return arcs.Command{Op: arcs.Refuse, Application: app, User: user, Resource: resource, Terms: rules.Terms{Threshold: 60}}
	}
	for _, resource := range numbered("pool", 40) {
		m.give(rules.Refused, refuse("greedy", resource))
	}
	if got := sum(m.rows("", time.Hour)).Refused; got != 32 {
		t.Errorf("one user has %d episodes, want 32", got)
	}
	for _, user := range numbered("visitor", 200_000) {
		m.give(rules.Refused, refuse(user, "pool0"))
	}
	if got := sum(m.rows("", time.Hour)).Refused; got != 200_000 || m.View(app, m.moment).RefusalIsNews(new(refuse("another", "pool0"))) {
		t.Errorf("there are %d episodes, want 200,000 and no more to be written", got)
	}
	m.wait(4 * time.Minute)
	if size := m.storedBytes(); size > 10_000 || !m.View(app, m.moment).RefusalIsNews(new(refuse("another", "pool0"))) {
		t.Errorf("the episodes have not made room: the state has %d bytes", size)
	}
}

func TestLargestUsageFitsInARecord(t *testing.T) {
	m := newMetered(t)
	m.give(rules.Success, begin("job", 0))
	for _, name := range numbered(strings.Repeat("r", rules.MaxIdentifierBytes-1), 2) {
		m.give(rules.Success, bind("job", name, 1))
	}
	m.wait(398 * day)
	// Data brings the chunk to where it is all but full, before the usage.
	for _, name := range numbered("document", 15) {
		c := bind("job", name, 1)
		c.Given, c.Data = c.Given|rules.GivenData, strings.Repeat("d", rules.MaxDataBytes)
		m.give(rules.Success, c)
	}
	for _, chunk := range decodeParts(t, encodeParts(t, m.Snapshot())) {
		// No script could reach these figures, which take the most bytes.
		for _, series := range chunk.Series {
			for _, rows := range []any{series.Fine, series.Hours} {
				for _, row := range reflect.ValueOf(rows).Seq2() {
					for _, figure := range row.Fields() {
						if figure.CanInt() {
							figure.SetInt(math.MaxInt32)
						} else {
							figure.SetUint(math.MaxUint64)
						}
					}
				}
			}
		}
		if size := len(encodeParts(t, slices.Values([]*arcs.Part{chunk}))[0]); size > store.MaxRecordBytes-4096 {
			t.Errorf("a chunk has %d bytes", size)
		}
	}
}
