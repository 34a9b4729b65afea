package engine

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

const fuzzedApplication = "app"

// script has every operation, and leaves a little of each kind of record.
func script() []arcs.Command {
	const given = rules.GivenThreshold | rules.GivenCapacity | rules.GivenData
	gate := func(op arcs.Op, user string) arcs.Command {
		return arcs.Command{Op: op, User: user, Resource: "seats", Terms: rules.Terms{Gate: "seats", Capacity: 2, Threshold: 60, MaxHold: 30}, Queue: true}
	}
	commands := []arcs.Command{
		{Op: arcs.Subscribe, Feed: &events.Args{ID: "s", Callback: "http://localhost/", Validity: 900}},
		{Op: arcs.Begin, User: "a", Given: given, Terms: rules.Terms{Threshold: 600}, Token: "t"},
		{Op: arcs.Begin, User: "b", Given: given, Terms: rules.Terms{Threshold: 5}},
		{Op: arcs.Bind, User: "b", Resource: "doc", Given: given, Terms: rules.Terms{Capacity: -1}, Data: "draft"},
		{Op: arcs.Bind, User: "a", Resource: "doc", Token: "t", Queue: true},
		gate(arcs.Enter, "b"), gate(arcs.Enter, "c"), gate(arcs.Takeover, "d"), gate(arcs.Enter, "e"), gate(arcs.KeepPlace, "f"),
		gate(arcs.Renew, "d"), gate(arcs.Seen, "d"), gate(arcs.Refuse, "g"), gate(arcs.Resize, ""), gate(arcs.Leave, "c"), gate(arcs.Unqueue, "g"),
		{Op: arcs.CheckIn, User: "b"}, {Op: arcs.Release, User: "b", Resource: "other"}, {Op: arcs.End, User: "g"},
		{Op: arcs.Publish, Feed: &events.Args{ID: "p", Data: "{}"}},
		{Op: arcs.Deliver, Feed: &events.Args{Node: 1, Progress: []events.Progress{{ID: "s", Cursor: 1}}}},
		{Op: arcs.Unsubscribe, Feed: &events.Args{ID: "none"}},
	}
	for i := range commands {
		commands[i].Application = fuzzedApplication
	}
	return commands
}

// scriptedLog runs the script twice, over an hour apart.
func scriptedLog() []*record.Batch {
	at := func(d time.Duration) clock.Moment {
		return clock.Moment{Time: clock.Time(d), Wall: clock.Wall(1_800_000_000_000 + d.Milliseconds()), Skew: 1}
	}
	return []*record.Batch{{Index: 1, Moment: at(time.Second), Commands: script()[1:8]}, {Index: 2, Moment: at(65 * time.Minute), Commands: script()}}
}

func replay(s *arcs.State, log ...*record.Batch) *arcs.State {
	for _, b := range log {
		s.Advance(b.Moment)
		for _, c := range b.Commands {
			s.Apply(&c)
		}
		s.TakeEvents()
	}
	return s
}

// unsealed returns the CBOR of some records, one after another.
func unsealed[R *record.Batch | *arcs.Part](tb testing.TB, records func(func(R) bool)) (sequence []byte) {
	for r := range records {
		data, err := cbor.Marshal(r)
		if err != nil {
			tb.Fatal(err)
		}
		sequence = append(sequence, data...)
	}
	return sequence
}

// inKeyOrder keeps an input's coverage the same each time. These options cannot fail.
var inKeyOrder, _ = cbor.EncOptions{Sort: cbor.SortCanonical}.EncMode()

// sealed cuts a sequence of CBOR into records with right checksums, so that
// changes reach the decoder. Most changed bytes only break the CBOR, so edits
// change its values instead. Each has three bytes: which value (2), and how.
func sealed(sequence, edits []byte) (records [][]byte) {
	var values []any
	for rest := sequence; len(edits) >= 3 && len(rest) > 0; {
		var value any
		var err error
		if rest, err = cbor.UnmarshalFirst(rest, &value); err != nil {
			break
		}
		values = append(values, value)
	}
	if values != nil {
		for ; len(edits) >= 3; edits = edits[3:] {
			countdown := int(binary.BigEndian.Uint16(edits) % 1024)
			editNth(values, &countdown, edits[2])
		}
		sequence = nil
		for _, value := range values {
			data, _ := inKeyOrder.Marshal(value) // One that cannot be encoded is left out.
			sequence = append(sequence, data...)
		}
	}
	for len(sequence) > 0 {
		rest, _ := cbor.UnmarshalFirst(sequence, new(cbor.RawMessage)) // After an error, the record takes all that is left.
		body := append([]byte{1}, sequence[:len(sequence)-len(rest)]...)
		records = append(records, append(binary.BigEndian.AppendUint32(nil, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))), body...))
		sequence = rest
	}
	return records
}

// editNth walks decoded CBOR, and edits the value at which the countdown ends.
func editNth(value any, countdown *int, how byte) any {
	if *countdown--; *countdown == -1 {
		return edit(value, int(how))
	}
	switch v := value.(type) {
	case []any:
		for i := 0; i < len(v) && *countdown >= 0; i++ {
			v[i] = editNth(v[i], countdown, how)
		}
	case map[any]any:
		for key := range uint64(32) {
			if field, present := v[key]; present && *countdown >= 0 {
				v[key] = editNth(field, countdown, how)
			}
		}
	}
	return value
}

func edit(value any, how int) any {
	switch v := value.(type) {
	case uint64, int64:
		size := uint64(1) << (how % 64)
		return []any{size, size*2 - 1, -int64(size), uint64(how % 8)}[how/64]
	case float64:
		return []float64{0, -1, 1e-300, 0.5, 3.9e9, 1e300, -1e300, math.Inf(1), math.NaN()}[how%9]
	case bool:
		return !v
	case string:
		return []string{"", "a", "b", "d", "e", "doc", "seats", fuzzedApplication, "\x00"}[how%9]
	case []any:
		if i := how / 2 % max(len(v), 1); len(v) > 0 && how%2 == 0 {
			return slices.Concat(v[:i], v[i+1:])
		} else if len(v) > 0 {
			return slices.Concat(v, v[i:i+1])
		}
	case map[any]any:
		v = maps.Clone(v)
		if key := uint64(how % 20); v[key] != nil {
			delete(v, key)
		} else {
			v[key] = []any{true, uint64(1), int64(-1), uint64(math.MaxInt64)}[how/64]
		}
		return v
	}
	return value
}

// describe reads all that the API and the dashboard can of an application.
func describe(t *testing.T, s *arcs.State, wall clock.Wall) (text string, users []string) {
	var all bytes.Buffer
	report := s.View(fuzzedApplication, clock.Moment{Wall: wall}).Report("", "")
	for user := range report.Users {
		fmt.Fprintln(&all, user)
		users = append(users, user.User)
	}
	for binding := range report.Bindings {
		fmt.Fprintln(&all, binding)
	}
	v, listed := s.View(fuzzedApplication, clock.Moment{Time: s.Now(), Wall: wall}), 0
	for _, resource := range slices.Sorted(slices.Values(v.Resources(math.MaxInt))) {
		v.Pool(resource)
		for _, membership := range []rules.Membership{rules.Current, rules.Overdue, rules.Waiting} {
			for _, member := range v.PoolOf(resource).Members(membership, 0, v.Totals().Bindings+v.Totals().Waiting) {
				listed++
				users = append(users, member.User)
			}
		}
	}
	if totals := v.Totals(); listed != totals.Bindings+totals.Waiting {
		t.Fatalf("the pools list %d members, and the totals are %+v", listed, totals)
	}
	for _, step := range []time.Duration{time.Hour, usage.FineStep} {
		for report := range v.Usage("", step) {
			fmt.Fprintln(&all, report.Resource, len(report.Rows))
		}
	}
	fmt.Fprintln(&all, v.Totals(), v.Feed().After(0).LastID, v.Feed().Subscriptions())
	return all.String(), users
}

// checkUsable works a state through a restart, calls and two days. At each step
// its snapshot must restore to the same, and in the end it must empty.
func checkUsable(t *testing.T, s *arcs.State) {
	now := clock.Moment{Time: s.Now(), Wall: 1_800_004_000_000, Outage: true}
	for _, pause := range []time.Duration{0, 20 * time.Second, 48 * time.Hour} {
		now.Time, now.Wall = now.Time+clock.Time(pause), now.Wall+clock.Wall(pause.Milliseconds())
		replay(s, &record.Batch{Moment: now, Commands: script()})
		now.Outage = false
		want, _ := describe(t, s, now.Wall)
		if got, _ := describe(t, restoredCopy(t, s), now.Wall); got != want {
			t.Fatalf("a second snapshot gives\n%s\nwant\n%s", got, want)
		}
	}
	_, users := describe(t, s, now.Wall)
	for _, user := range users {
		s.Apply(&arcs.Command{Op: arcs.End, Application: fuzzedApplication, User: user, Reason: rules.ReasonOperator})
	}
	if totals := s.View(fuzzedApplication, now).Totals(); totals != (arcs.Totals{}) {
		t.Fatalf("ending every user leaves %+v", totals)
	}
}

func restoredCopy(t *testing.T, s *arcs.State) *arcs.State {
	copied, err := restored(sealed(unsealed(t, s.Snapshot()), nil))
	if err != nil {
		t.Fatalf("the state's own snapshot is refused: %v", err)
	}
	return copied
}
