package arcs_test

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

const (
	app       = "app"
	startWall = clock.Wall(1_140_381_281_434)
)

// failer is what the helpers need of testing.TB and of rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func at(elapsed time.Duration) clock.Moment {
	return clock.Moment{Time: clock.Time(elapsed), Wall: startWall + clock.Wall(elapsed.Milliseconds())}
}

func begin(user string, threshold float64) arcs.Command {
	return arcs.Command{Op: arcs.Begin, Application: app, User: user, Given: rules.GivenThreshold, Terms: rules.Terms{Threshold: threshold}}
}

func bind(user, resource string, capacity int) arcs.Command {
	return arcs.Command{Op: arcs.Bind, Application: app, User: user, Resource: resource, Given: rules.GivenCapacity, Terms: rules.Terms{Capacity: int32(capacity)}}
}

func leavePool(user string) arcs.Command {
	return arcs.Command{Op: arcs.Release, Application: app, User: user, Resource: "pool"}
}

func enter(user, resource string, capacity int, threshold float64) arcs.Command {
	return arcs.Command{Op: arcs.Enter, Application: app, User: user, Resource: resource, Terms: rules.Terms{Capacity: int32(capacity), Threshold: threshold}}
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

// mustGive applies a command that has to give the code, and returns its events.
func mustGive(tb testing.TB, s *arcs.State, c arcs.Command, want rules.Code) []arcs.Event {
	if got := s.Apply(&c); got.Code != want || got.Err != nil {
		tb.Helper()
		tb.Fatalf("%+v gave %+v, want code %d", c, got, want)
	}
	return s.TakeEvents()
}

func usageOf(v arcs.View, resource string, step time.Duration) (rows []usage.Row) {
	for report := range v.Usage(resource, step) {
		rows = append(rows, report.Rows...)
	}
	return rows
}

// tables is a Report that has been read.
type tables struct {
	users    []rules.UserRow
	bindings []rules.BindingRow
}

func read(r rules.Report) tables {
	return tables{slices.Collect(r.Users), slices.Collect(r.Bindings)}
}

func (a tables) equal(b tables) bool {
	return slices.Equal(a.users, b.users) && slices.Equal(a.bindings, b.bindings)
}

func (a tables) lines() (lines []string) {
	start := startWall.Time()
	for _, u := range a.users {
		lines = append(lines, fmt.Sprintf("user %s initial=%v activity=%v threshold=%v",
			u.User, u.Initial.Sub(start), u.Activity.Sub(start), u.Threshold))
	}
	for _, b := range a.bindings {
		line := fmt.Sprintf("binding %s %s initial=%v update=%v capacity=%d",
			b.User, b.Resource, b.Initial.Sub(start), b.Update.Sub(start), b.Capacity)
		if b.Data != "" {
			line += " data=" + b.Data
		}
		lines = append(lines, line)
	}
	return lines
}

func describeResult(r arcs.Result, withSeat bool) string {
	text := strconv.Itoa(int(r.Code))
	switch {
	case errors.Is(r.Err, rules.ErrLimit):
		text += " limit"
	case r.Err != nil:
		text += " " + r.Err.Error()
	}
	if withSeat && (r.Fence != 0 || r.Seat != 0) {
		text += fmt.Sprintf(" fence=%d seat=%d", r.Fence, r.Seat)
	}
	if withSeat && r.Units != nil && r.Code == rules.Success {
		text += fmt.Sprint(" seats=", r.Units.Seats)
	} else if withSeat && r.Units != nil {
		text += fmt.Sprint(" capacity=", r.Units.Capacity)
	}
	return text
}

// encodeParts stores a snapshot the way the engine does.
func encodeParts(t failer, snapshot iter.Seq[*arcs.Part]) (stored [][]byte) {
	t.Helper()
	for chunk := range snapshot {
		data, err := cbor.Marshal(chunk)
		if err != nil {
			t.Fatalf("encoding a chunk: %v", err)
		}
		stored = append(stored, data)
	}
	return stored
}

func decodeParts(t failer, stored [][]byte) []*arcs.Part {
	t.Helper()
	chunks := make([]*arcs.Part, len(stored))
	for i, data := range stored {
		if err := cbor.Unmarshal(data, &chunks[i]); err != nil {
			t.Fatalf("decoding chunk %d: %v", i, err)
		}
	}
	return chunks
}

func restore(t failer, snapshot iter.Seq[*arcs.Part]) *arcs.State {
	t.Helper()
	restorer := arcs.NewRestorer()
	for i, chunk := range decodeParts(t, encodeParts(t, snapshot)) {
		if err := restorer.Add(chunk); err != nil {
			t.Fatalf("restoring chunk %d: %v", i, err)
		}
	}
	return restorer.State()
}

func placeOf(s *arcs.State, c arcs.Command, at clock.Time) (rules.Place, bool) {
	return s.View(c.Application, clock.Moment{Time: at}).Place(c.Args())
}

func wouldEnter(s *arcs.State, c arcs.Command, at clock.Moment) arcs.Result {
	applicant := rules.GateApplicant(c.Args())
	applicant.Takeover = c.Op == arcs.Takeover
	return arcs.Result{Decision: s.View(c.Application, at).WouldEnter(applicant)}
}
