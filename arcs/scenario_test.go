package arcs_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// TestScenarios runs the scripts that testdata/README.md describes. Each runs
// again with a snapshot restored before every step, which must change nothing.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join("testdata", "*.txt"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			steps := readSteps(t, path)
			t.Run("live", func(t *testing.T) { play(t, steps, false) })
			t.Run("restored", func(t *testing.T) { play(t, steps, true) })
		})
	}
}

type step struct {
	place  string
	words  []string
	result string
	output []string
}

func readSteps(t *testing.T, path string) (steps []step) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || trimmed[0] == '#':
		case line[0] == ' ':
			last := &steps[len(steps)-1]
			last.output = append(last.output, trimmed)
		default:
			command, result, _ := strings.Cut(trimmed, " -> ")
			steps = append(steps, step{place: fmt.Sprintf("%s:%d", path, i+1), words: strings.Fields(command), result: result})
		}
	}
	return steps
}

func play(t *testing.T, steps []step, restoring bool) {
	p := player{t: t, state: arcs.NewState(), moment: at(0), application: app}
	for _, p.step = range steps {
		if restoring {
			p.state = restore(t, p.state.Snapshot())
		}
		application, lastID := p.application, p.state.View(p.application, p.moment).Feed().After(0).LastID
		result, rows := p.run(p.words[0], p.words[1:])
		notices := noticesAfter(t, p.state.View(application, p.moment), lastID)
		if output := slices.Concat(rows, p.events(), notices); result != p.result || !slices.Equal(output, p.output) {
			t.Fatalf("%s: %s\n got %q %q\nwant %q %q", p.place, strings.Join(p.words, " "), result, output, p.result, p.output)
		}
	}
}

type player struct {
	step
	t           *testing.T
	state       *arcs.State
	moment      clock.Moment
	application string
	users       []string
	limits      rules.Limits
	// gateOptions come before a gate's own in each of its commands.
	gateOptions                        []string
	showSeats, showGrants, showWalkIns bool
}

var operations = map[string]arcs.Op{
	"Begin": arcs.Begin, "Bind": arcs.Bind, "Release": arcs.Release, "CheckIn": arcs.CheckIn, "End": arcs.End,
	"Enter": arcs.Enter, "Renew": arcs.Renew, "Takeover": arcs.Takeover, "Leave": arcs.Leave,
	"Wait": arcs.KeepPlace, "Unqueue": arcs.Unqueue, "Seen": arcs.Seen, "Resize": arcs.Resize, "Refuse": arcs.Refuse,
}

func (p *player) run(verb string, args []string) (result string, rows []string) {
	if op, ok := operations[verb]; ok {
		p.state.Advance(p.moment)
		outcome := p.state.Apply(new(p.command(op, args)))
		if result = describeResult(outcome, p.showSeats); p.showWalkIns && outcome.WalkedIn {
			result += " walked in"
		}
		return result, nil
	}
	if op, ok := handoverOperations[verb]; ok {
		p.state.Advance(p.moment)
		outcome := p.state.Apply(new(p.handoverCommand(op, args)))
		return describeWords(describeResult(outcome, p.showSeats), describeAnswer(outcome)), nil
	}
	args = append(args, "", "")
	switch verb {
	case "Progress":
		return p.progress(args[0])
	case "Saved":
		result = p.saved(args[0])
	case "Subscriptions":
		rows = p.subscriptions()
	case "Info":
		rows = read(p.state.View(p.application, clock.Moment{Wall: p.moment.Wall}).Report(strings.TrimPrefix(args[0], "*"), args[1])).lines()
	case "Queue":
		result = p.queue(args[0])
	case "Usage":
		result = p.usage(args[0])
	case "gate":
		p.gateOptions = p.words[1:]
	case "wait", "step":
		length, err := time.ParseDuration(args[0])
		p.check(err)
		p.moment.Wall += clock.Wall(length.Milliseconds())
		if verb == "wait" {
			p.moment.Time += clock.Time(length)
		}
		p.state.Advance(p.moment)
	case "outage":
		p.state.Advance(clock.Moment{Time: p.moment.Time, Wall: p.moment.Wall, Outage: true})
	case "restore":
		p.state = restore(p.t, p.state.Snapshot())
	case "application":
		p.application = args[0]
	case "limits":
		p.setLimits(p.words[1:])
	case "show":
		*lookUp(p, map[string]*bool{"seats": &p.showSeats, "grants": &p.showGrants, "walk-ins": &p.showWalkIns}, args[0]) = true
	default:
		p.t.Fatalf("%s: unknown step %q", p.place, verb)
	}
	return result, rows
}

func (p *player) command(op arcs.Op, args []string) arcs.Command {
	c := arcs.Command{Op: op, Application: p.application, Limits: p.limits}
	if op != arcs.Resize {
		c.User, args = args[0], args[1:]
		p.users = append(p.users, c.User)
	}
	if op >= arcs.Enter {
		args = slices.Concat(p.gateOptions, args)
	}
	var seenAt string
	fields := map[string]any{
		"threshold": &c.Threshold, "capacity": &c.Capacity, "data": &c.Data, "gate": &c.Gate, "queue": &c.Queue,
		"priority": &c.Priority, "max_hold": &c.MaxHold, "fence": &c.Fence, "count": &c.Count, "reason": &c.Reason, "at": &seenAt,
	}
	given := map[string]rules.Given{"threshold": rules.GivenThreshold, "capacity": rules.GivenCapacity, "data": rules.GivenData}
	for _, arg := range args {
		name, value, named := strings.Cut(arg, "=")
		if !named {
			c.Resource = arg
			continue
		}
		c.Given |= given[name]
		if field := lookUp(p, fields, name); value != "" {
			_, err := fmt.Sscan(value, field)
			p.check(err)
		}
	}
	if seenAt != "" {
		elapsed, err := time.ParseDuration(seenAt)
		p.check(err)
		c.At = clock.Time(elapsed)
	}
	return c
}

// queue names those who wait for a resource, by position.
func (p *player) queue(resource string) string {
	byPosition := map[int]string{}
	for _, user := range p.users {
		if place, ok := placeOf(p.state, arcs.Command{Application: p.application, User: user, Resource: resource}, p.moment.Time); ok {
			byPosition[place.Position] = user
		}
	}
	names := make([]string, len(byPosition))
	for i := range names {
		names[i] = cmp.Or(byPosition[i+1], "?")
	}
	return cmp.Or(strings.Join(names, " "), "nobody")
}

// usage sums up a resource's whole history.
func (p *player) usage(resource string) string {
	var peak, demand, refused int
	for _, row := range usageOf(p.state.View(p.application, p.moment), resource, time.Hour) {
		peak, demand, refused = max(peak, row.Peak), max(demand, row.Demand), refused+row.Refused
	}
	return fmt.Sprintf("peak=%d demand=%d refused=%d", peak, demand, refused)
}

func (p *player) setLimits(args []string) {
	p.limits = rules.Limits{}
	fields := map[string]*int{
		"users": &p.limits.Users, "user_bindings": &p.limits.UserBindings,
		"bindings": &p.limits.Bindings, "data": &p.limits.DataBytes, "places": &p.limits.Places,
		"gate_seats": &p.limits.GateSeats, "gate_places": &p.limits.GatePlaces,
		"user_seats": &p.limits.UserSeats, "user_places": &p.limits.UserPlaces,
	}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		_, err := fmt.Sscan(value, lookUp(p, fields, name))
		p.check(err)
	}
}

func (p *player) events() (lines []string) {
	for _, e := range p.state.TakeEvents() {
		if isNudge(e) || !p.showGrants && (e.Type == rules.Began || e.Type == rules.Bound) {
			continue
		}
		line := strings.TrimSpace(fmt.Sprint(e.Type, " ", e.User, " ", e.Resource))
		if e.Reason != "" {
			line += fmt.Sprintf(" (%s)", e.Reason)
		}
		lines = append(lines, line)
	}
	return lines
}

func (p *player) check(err error) {
	if err != nil {
		p.t.Fatalf("%s: %v", p.place, err)
	}
}

func lookUp[V any](p *player, known map[string]V, name string) V {
	value, ok := known[name]
	if !ok {
		p.t.Fatalf("%s: unknown word %q", p.place, name)
	}
	return value
}
