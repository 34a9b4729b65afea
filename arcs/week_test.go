package arcs_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

const (
	day = 24 * time.Hour
	// A gate's seat with a threshold of ten minutes is current for this long
	// after a request, since the request vouches for a 25th more.
	seatLasts = 10*time.Minute + 24*time.Second
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// weekTime is a time of the week, such as 09:30:10 on day 0.
func weekTime(days int, text string) time.Duration {
	parsed, err := time.Parse(time.TimeOnly, text)
	if err != nil {
		panic(err)
	}
	return time.Duration(days)*day + parsed.Sub(parsed.Truncate(day))
}

// week is a script, and beside it the facts of what it must come to, stated by
// the script's author and never read from the rules.
type week struct {
	cues  []cue
	facts map[string]*facts
	// Nothing runs from down until up.
	down, up time.Duration
}

type cue struct {
	at      time.Duration
	command arcs.Command
	want    rules.Code
}

// stretch includes both its ends.
type stretch struct{ from, to time.Duration }

type facts struct {
	capacity     int
	held, wanted []stretch
	// refused has each episode's start, and waits each wait that led to a seat.
	refused []time.Duration
	passed  bool
	waits   []stretch
}

func (w *week) at(when time.Duration, c arcs.Command, want rules.Code) {
	w.cues = append(w.cues, cue{when, c, want})
}

// repeat sends a command at both ends of a stretch, and at every pause between.
func (w *week) repeat(s stretch, pause time.Duration, c arcs.Command, want rules.Code) {
	for when := s.from; when < s.to; when += pause {
		w.at(when, c, want)
	}
	w.at(s.to, c, want)
}

func (w *week) request(user, resource string) arcs.Command {
	c := enter(user, resource, w.facts[resource].capacity, 600)
	c.Gate, c.Queue, c.Allow = resource, resource == "office", w.facts[resource].passed
	return c
}

// works has someone take a seat, keep busy, and sign out at the end.
func (w *week) works(user, resource string, from, to time.Duration) {
	w.repeat(stretch{from, to}, 4*time.Minute, w.request(user, resource), rules.Success)
	w.at(to, arcs.Command{Op: arcs.Leave, Application: app, User: user, Resource: resource}, rules.Success)
	w.facts[resource].held = append(w.facts[resource].held, stretch{from, to})
}

// wandersOff is works for someone who just stops, and so goes overdue.
func (w *week) wandersOff(user, resource string, from, last time.Duration) {
	w.repeat(stretch{from, last}, 4*time.Minute, w.request(user, resource), rules.Success)
	w.facts[resource].held = append(w.facts[resource].held, stretch{from, last + seatLasts})
}

// queues has someone ask every half minute, until just before a seat is theirs.
func (w *week) queues(user string, from, served time.Duration) {
	f := w.facts["office"]
	w.repeat(stretch{from, served - 10*time.Second}, 30*time.Second, w.request(user, "office"), rules.Refused)
	f.wanted, f.refused, f.waits = append(f.wanted, stretch{from, served - time.Second}), append(f.refused, from), append(f.waits, stretch{from, served})
}

// triesInVain has someone refused time and again. Had the last try got in, it
// would have kept the seat for the threshold.
func (w *week) triesInVain(user, resource string, from time.Duration, tries int, pause time.Duration) {
	f, c, last := w.facts[resource], w.request(user, resource), from+time.Duration(tries-1)*pause
	c.Op = arcs.Refuse
	w.repeat(stretch{from, last}, pause, c, rules.Refused)
	f.wanted, f.refused = append(f.wanted, stretch{from, last + 10*time.Minute}), append(f.refused, from)
}

func (w *week) binds(user string, from, to time.Duration) {
	w.at(from, begin(user, 0), rules.Success)
	w.at(from, bind(user, "solver", 0), rules.Success)
	w.at(to, arcs.Command{Op: arcs.End, Application: app, User: user}, rules.Success)
	w.facts["solver"].held = append(w.facts["solver"].held, stretch{from, to})
}

func scriptWeek() *week {
	w := &week{facts: map[string]*facts{
		"office": {capacity: 3}, "editor": {capacity: 1}, "wiki": {capacity: 2, passed: true}, "solver": {capacity: rules.Unlimited},
	}}
	for d := range 5 {
		// The rush fills the office. Dan waits for Ann's seat, a minute longer each day.
		annLeaves := weekTime(d, "09:12:05") + time.Duration(d)*time.Minute
		w.works("ann", "office", weekTime(d, "08:30:10"), annLeaves)
		w.wandersOff("ben", "office", weekTime(d, "08:41:00"), weekTime(d, "09:52:00"))
		w.works("cat", "office", weekTime(d, "08:58:20"), weekTime(d, "12:01:00"))
		w.queues("dan", weekTime(d, "09:03:00"), annLeaves+5*time.Second)
		w.works("dan", "office", annLeaves+5*time.Second, weekTime(d, "11:20:30"))
		// Eve waits for Ben to go overdue at 10:02:24. She goes overdue in her turn,
		// with nobody to evict her, and comes back after lunch.
		w.queues("eve", weekTime(d, "09:07:30"), weekTime(d, "10:02:30"))
		w.wandersOff("eve", "office", weekTime(d, "10:02:30"), weekTime(d, "10:44:00"))
		w.wandersOff("eve", "office", weekTime(d, "13:31:00"), weekTime(d, "16:55:00"))

		// The wiki lets in more than its two, one more each day.
		w.works("fay", "wiki", weekTime(d, "10:01:00"), weekTime(d, "15:33:00"))
		w.works("gus", "wiki", weekTime(d, "10:17:00"), weekTime(d, "11:48:00"))
		for i, guest := range numbered("guest", d) {
			w.triesInVain(guest, "wiki", weekTime(d, "10:51:00")+time.Duration(i)*7*time.Minute, 10, 2*time.Minute)
		}
	}
	// On Tuesday Ivy is refused 50 times, gives up, and later tries twice more.
	w.works("hal", "editor", weekTime(1, "13:50:30"), weekTime(1, "16:10:30"))
	w.triesInVain("ivy", "editor", weekTime(1, "13:56:00"), 50, 20*time.Second)
	w.triesInVain("ivy", "editor", weekTime(1, "15:31:00"), 2, time.Minute)

	// Jobs hold the solver without a word, through nights and the weekend.
	w.binds("long job", weekTime(0, "17:21:00"), weekTime(6, "21:07:00"))
	w.binds("night job", weekTime(2, "22:02:00"), weekTime(3, "05:58:00"))
	w.binds("weekend job", weekTime(4, "18:11:00"), weekTime(6, "03:33:00"))

	// On Saturday the server is down. Kim was current, and so gets a new threshold.
	w.down, w.up = weekTime(5, "10:22:00"), weekTime(5, "13:41:00")
	w.repeat(stretch{weekTime(5, "09:58:00"), weekTime(5, "10:19:00")}, 4*time.Minute, w.request("kim", "editor"), rules.Success)
	w.facts["editor"].held = append(w.facts["editor"].held, stretch{weekTime(5, "09:58:00"), w.up + 10*time.Minute})
	return w
}

// play has no batches but the script's, so all between them must be inferred.
func (w *week) play(t *testing.T, until time.Duration, restartEvery int) arcs.View {
	moment := func(when time.Duration) clock.Moment {
		m := clock.Moment{Time: clock.Time(when), Wall: clock.Wall(monday.Add(when).UnixMilli()), Outage: when == w.up}
		if when >= w.up {
			m.Time -= clock.Time(w.up - w.down)
		}
		return m
	}
	s, cues := arcs.NewState(), append(slices.Clone(w.cues), cue{at: w.down}, cue{at: w.up}, cue{at: until})
	slices.SortStableFunc(cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })
	for i, cue := range cues {
		if cue.at > until {
			break
		}
		if cue.at == w.up || i%restartEvery == 0 {
			s = restore(t, s.Snapshot())
		}
		if s.Advance(moment(cue.at)); cue.command.Op != 0 {
			mustGive(t, s, cue.command, cue.want)
		}
	}
	return s.View(app, moment(until))
}

// tally works the rows out from the facts, by looking at every second.
func (w *week) tally(f *facts, from, until, step time.Duration) (rows []usage.Row) {
	for start := from; start < until; start += step {
		row := usage.Row{Start: monday.Add(start), Capacity: f.capacity}
		near := func(all []stretch) []stretch {
			return slices.DeleteFunc(slices.Clone(all), func(s stretch) bool { return s.to < start || s.from >= start+step })
		}
		held, wanted := near(f.held), near(f.wanted)
		for now := start; now < start+step && len(held)+len(wanted) > 0; now += time.Second {
			if now >= w.down && now < w.up {
				continue
			}
			covers := func(s stretch) bool { return s.from <= now && now <= s.to }
			holding := count(held, covers)
			row.Peak, row.Demand = max(row.Peak, holding), max(row.Demand, holding+count(wanted, covers))
			if count(held, func(s stretch) bool { return s.from <= now && now < s.to }) >= f.capacity {
				row.Full += time.Second
			}
		}
		within := func(when time.Duration) bool { return when >= start && when < start+step }
		if row.Refused = count(f.refused, within); f.passed {
			row.Passed = row.Refused
		}
		for _, wait := range f.waits {
			if within(wait.to) {
				row.Waits, row.Waited, row.LongestWait = row.Waits+1, row.Waited+wait.to-wait.from, max(row.LongestWait, wait.to-wait.from)
			}
		}
		if row.Demand > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

func expectUsage(t *testing.T, what string, got, want []usage.Row) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("%s: row %d is\n%+v, want\n%+v", what, i, got[i], want[i])
			return
		}
	}
	if len(got) != len(want) {
		t.Errorf("%s has %d rows, want %d", what, len(got), len(want))
	}
}

func TestScriptedWeek(t *testing.T) {
	w := scriptWeek()
	for _, until := range []time.Duration{2 * day, 4 * day, 6 * day, 7 * day} {
		// The end is a second before midnight, when the last row is still open.
		plain, restarted := w.play(t, until-time.Second, 1e9), w.play(t, until-time.Second, 101)
		for resource, f := range w.facts {
			for step, from := range map[time.Duration]time.Duration{time.Hour: 0, usage.FineStep: until - 2*day - usage.FineStep} {
				what, want := fmt.Sprintf("%s by %v after %v", resource, step, until), w.tally(f, from, until, step)
				expectUsage(t, what, usageOf(plain, resource, step), want)
				expectUsage(t, what+" with restarts", usageOf(restarted, resource, step), want)
			}
		}
	}
}

// These figures come from reading the script, and so check the tally too.
func TestScriptedWeekByReasoning(t *testing.T) {
	v := scriptWeek().play(t, 7*day, 1e9)
	office := usageOf(v, "office", time.Hour)
	hour := func(n int) time.Time { return monday.Add(time.Duration(n) * time.Hour) }
	danWaited, eveWaited := 9*time.Minute+10*time.Second, 55*time.Minute
	expectUsage(t, "Monday morning", office[:4], []usage.Row{
		{Start: hour(8), Peak: 3, Demand: 3, Capacity: 3, Full: 100 * time.Second},
		{Start: hour(9), Peak: 3, Demand: 5, Capacity: 3, Refused: 2, Full: time.Hour - 5*time.Second, Waits: 1, Waited: danWaited, LongestWait: danWaited},
		{Start: hour(10), Peak: 3, Demand: 4, Capacity: 3, Full: 54*time.Minute + 18*time.Second, Waits: 1, Waited: eveWaited, LongestWait: eveWaited},
		// Eve still has her binding, but is overdue.
		{Start: hour(11), Peak: 2, Demand: 2, Capacity: 3},
	})

	// Each day wants 3, 5, 4 and 2 seats in those hours, and 1 in six more: 20
	// seat-hours. Four seats cover 19 of them, three 17, and two 14.
	for percent, want := range map[int]int{70: 2, 71: 3, 85: 3, 86: 4, 95: 4, 99: 5, 100: 5} {
		if got := usage.SeatsFor(office, percent); got != want {
			t.Errorf("%d seats cover %d%%, want %d", got, percent, want)
		}
	}
	// Friday's four guests are all there at 11:12, beside the two holders.
	if got := usage.SeatsFor(usageOf(v, "wiki", time.Hour), 100); got != 6 {
		t.Errorf("the wiki wants %d seats, want 6", got)
	}
}
