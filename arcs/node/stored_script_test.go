package node_test

import (
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

// author fills one application of a new data set. Extend its script with each new
// operation or key, in a way that shows in the description.
type author struct {
	*nodetest.Rig
	application string
}

// expect is the rig's, but sends each command as it is. Only alice has a token.
func (a author) expect(want rules.Code, commands ...arcs.Command) (result arcs.Result) {
	a.Helper()
	for _, c := range commands {
		if c.Application = a.application; c.User == "alice" {
			c.Token = rules.HashToken(a.application, c.User, keptToken)
		}
		var err error
		if result, err = a.Calls.Do(a.Context(), c); err != nil || result.Code != want {
			a.Fatalf("%+v gave %+v, %v; want %d", c, result, err, want)
		}
	}
	return result
}

func changed(c arcs.Command, change func(*arcs.Command)) arcs.Command {
	change(&c)
	return c
}

func toFeed(op arcs.Op, r events.Args) arcs.Command { return arcs.Command{Op: op, Feed: &r} }

func save(user, resource, state, savepoint string) arcs.Command {
	return arcs.Command{Op: arcs.Save, User: user, Resource: resource, Work: &work.Args{State: state, Savepoint: savepoint}}
}

func finish(user, resource string, r work.Args) arcs.Command {
	return arcs.Command{Op: arcs.Finish, User: user, Resource: resource, Work: &r}
}

func claimFrom(user, job string) arcs.Command {
	return arcs.Command{Op: arcs.Claim, User: user, Work: &work.Args{Job: job}}
}

// atGate is about a gate with one seat and a queue.
func atGate(op arcs.Op, user, resource string) arcs.Command {
	return arcs.Command{Op: op, User: user, Resource: resource, Terms: rules.Terms{Gate: resource, Capacity: 1, Threshold: 120}, Queue: true}
}

// useEverything sends every operation, and leaves every kind of record.
func (a author) useEverything() {
	a.subscribe()
	a.hold()
	a.passLimits()
	a.handOver()
	a.runJobs()
	a.useGates()
	a.usePages()
	a.edit()
	a.useCeiling()
	a.useUnits()
	a.oversee()
	a.useWaitingRoom()
	a.WallStep.Add(int64(time.Hour))
	outage(a.Rig)
	a.ask()
	a.depart()
	// One seat is on offer, to someone whom the queue has not yet skipped.
	a.expect(rules.Success, atGate(arcs.Enter, "olga", "booth"), atGate(arcs.KeepPlace, "pat", "booth"), atGate(arcs.Leave, "olga", "booth"))
	a.WallStep.Add(int64(usage.FineStep))
	a.expect(rules.Success, toFeed(arcs.Deliver, events.Args{Node: 7, Progress: []events.Progress{{ID: "hook", Cursor: 2, Backlog: 3, Error: "status 500"}}}))
}

func (a author) subscribe() {
	a.expect(rules.Success,
		toFeed(arcs.Subscribe, events.Args{ID: "hook", Filter: `type == "bound"`, Callback: "http://127.0.0.1/hook", Validity: 3600}),
		toFeed(arcs.Subscribe, events.Args{ID: "webhook", Callback: "a label", Declared: true}),
		toFeed(arcs.Subscribe, events.Args{ID: "addressed", Callback: "http://127.0.0.1/addressed", Addressed: true}),
		toFeed(arcs.Subscribe, events.Args{ID: "brief", Callback: "http://127.0.0.1/brief", Validity: 5}),
		toFeed(arcs.Subscribe, events.Args{ID: "ended", Callback: "http://127.0.0.1/ended"}),
		toFeed(arcs.Unsubscribe, events.Args{ID: "ended"}),
		toFeed(arcs.Publish, events.Args{ID: keptPublication, Data: `{"n":1}`}))
}

func (a author) hold() {
	a.expect(rules.Success, nodetest.Begin("alice", 600), nodetest.Begin("bob", 0), nodetest.Begin("zoë", 300), nodetest.Begin("leaver", 0), nodetest.Begin("sleeper", 2.5),
		changed(nodetest.Bind("alice", "licence", -3), func(c *arcs.Command) { c.Given, c.Data = c.Given|rules.GivenData, "two\r\nlines, 日本語" }),
		nodetest.Bind("leaver", "licence", 3), nodetest.Bind("bob", "licence", 0), nodetest.End("leaver"), nodetest.Bind("sleeper", "lock", 1),
		changed(nodetest.Bind("zoë", "awaited", 1), func(c *arcs.Command) { c.Queue = true }))
	fence := a.expect(rules.Success, nodetest.Bind("bob", "briefly", 1)).Fence
	a.expect(rules.Refused, nodetest.Bind("bob", "lock", 1), changed(nodetest.Release("bob", "briefly"), func(c *arcs.Command) { c.Fence = fence - 1 }))
	a.expect(rules.Success, changed(nodetest.Release("bob", "briefly"), func(c *arcs.Command) { c.Reason = rules.ReasonOperator }))
}

// passLimits has commands that would succeed if their limits were not read.
func (a author) passLimits() {
	a.expect(rules.Success, atGate(arcs.Enter, "dave", "desk"), atGate(arcs.KeepPlace, "erin", "desk"))
	elsewhere := func(op arcs.Op, user string) arcs.Command {
		return changed(atGate(op, user, "spare"), func(c *arcs.Command) { c.Gate = "desk" })
	}
	for _, past := range []struct {
		command arcs.Command
		limits  rules.Limits
	}{
		{nodetest.Begin("surplus", 0), rules.Limits{Users: 1}},
		{nodetest.Bind("bob", "spare", 1), rules.Limits{UserBindings: 1}},
		{nodetest.Bind("bob", "spare", 1), rules.Limits{Bindings: 1}},
		{changed(nodetest.Bind("bob", "spare", 1), func(c *arcs.Command) { c.Given, c.Data = rules.GivenData, "data" }), rules.Limits{DataBytes: 1}},
		{elsewhere(arcs.KeepPlace, "surplus"), rules.Limits{Places: 1}},
		{elsewhere(arcs.KeepPlace, "surplus"), rules.Limits{GatePlaces: 1}},
		{elsewhere(arcs.KeepPlace, "erin"), rules.Limits{UserPlaces: 1}},
		{elsewhere(arcs.Enter, "surplus"), rules.Limits{GateSeats: 1}},
		{elsewhere(arcs.Enter, "dave"), rules.Limits{UserSeats: 1}},
	} {
		past.command.Limits = past.limits
		a.expect(rules.Refused, past.command)
	}
}

func (a author) handOver() {
	for _, r := range []work.Args{
		{Outcome: work.Reset, Savepoint: "mark"}, {Outcome: work.Undo}, {Outcome: work.Suspend},
		{Outcome: work.Close, Outputs: `{"pages":3}`}, {Outcome: work.Fail, Error: "torn", Code: -4},
	} {
		resource := "draft-" + string(r.Outcome)
		a.expect(rules.Success, nodetest.Bind("bob", resource, 1), save("bob", resource, "first", "mark"), save("bob", resource, "second", ""), finish("bob", resource, r))
	}
	a.expect(rules.Success, nodetest.Bind("alice", "draft-suspend", 1), save("alice", "draft-suspend", "third\n", ""),
		nodetest.Bind("bob", "forgotten", 1), save("bob", "forgotten", "lost", ""), nodetest.Release("bob", "forgotten"), arcs.Command{Op: arcs.Forget, Resource: "forgotten"})
}

func (a author) runJobs() {
	submit := func(job string, terms work.Spec) arcs.Command {
		return arcs.Command{Op: arcs.Submit, Work: &work.Args{Job: job, Spec: &terms}}
	}
	failure := work.Args{Outcome: work.Fail, Error: "unreadable", Code: 5}
	a.expect(rules.Success,
		submit("scan", work.Spec{
			ChunkCount: 4, Experiment: "trial", Requires: []string{"sum"}, Attempts: 2, Callback: "http://127.0.0.1/scan",
			Chunks: []work.Description{{Location: "a"}, {Location: "b"}, {Location: "c", Size: "512", StartTime: "noon", EndTime: "night", Source: "tape"}},
		}),
		claimFrom("bob", "scan"), finish("bob", "scan/0", work.Args{Outcome: work.Close, Outputs: `{"sum":"9f"}`}),
		claimFrom("bob", "scan"), finish("bob", "scan/1", failure), claimFrom("bob", "scan"), finish("bob", "scan/1", failure),
		claimFrom("bob", "scan"), save("bob", "scan/2", "halfway", ""), nodetest.Release("bob", "scan/2"), claimFrom("zoë", "scan"),
		submit("mistake", work.Spec{ChunkCount: 1}), arcs.Command{Op: arcs.Discard, Work: &work.Args{Job: "mistake"}})
}

func (a author) useGates() {
	a.expect(rules.Refused, atGate(arcs.Enter, "frank", "desk"), atGate(arcs.Enter, "quitter", "desk"),
		changed(atGate(arcs.Enter, "vip", "desk"), func(c *arcs.Command) { c.Priority = 5 }),
		changed(atGate(arcs.Refuse, "guest", "desk"), func(c *arcs.Command) { c.Queue, c.Allow = false, true }))
	a.expect(rules.Success, atGate(arcs.Unqueue, "quitter", "desk"),
		atGate(arcs.Enter, "ousted", "editor"), atGate(arcs.Takeover, "grace", "editor"),
		changed(atGate(arcs.Enter, "hog", "kiosk"), func(c *arcs.Command) { c.MaxHold = 1 }), atGate(arcs.KeepPlace, "heidi", "kiosk"),
		atGate(arcs.Enter, "ivan", "room"), atGate(arcs.KeepPlace, "absent", "room"), atGate(arcs.KeepPlace, "judy", "room"),
		changed(atGate(arcs.Resize, "", "room"), func(c *arcs.Command) { c.Capacity = 2 }))
	time.Sleep(7 * time.Second)
	a.expect(rules.Success, nodetest.CheckIn("zoë"), atGate(arcs.Renew, "dave", "desk"),
		changed(atGate(arcs.Enter, "heidi", "kiosk"), func(c *arcs.Command) { c.MaxHold = 900 }))
	time.Sleep(10 * time.Second) // The absent one is skipped.
	a.expect(rules.Success, changed(atGate(arcs.Enter, "judy", "room"), func(c *arcs.Command) { c.Capacity = 2 }),
		changed(atGate(arcs.Leave, "ivan", "room"), func(c *arcs.Command) { c.Reason = rules.ReasonLogout }),
		changed(atGate(arcs.Seen, "grace", "editor"), func(c *arcs.Command) { c.At = clock.Time(time.Hour) }))
}

func (a author) useCeiling() {
	underCeiling := func(user string) arcs.Command {
		return changed(nodetest.Bind(user, "capped", 0), func(c *arcs.Command) { c.Given, c.Ceiling = c.Given|rules.GivenCeiling, 1 })
	}
	a.expect(rules.Success, underCeiling("bob"))
	a.expect(rules.Refused, underCeiling("zoë"))
}

// depart leaves one seat that its nodes have freed, and one that waits for a node.
func (a author) depart() {
	onNode := func(node uint64, op arcs.Op, user string) arcs.Command {
		return changed(atGate(op, user, "desk-of-"+user), func(c *arcs.Command) { c.Node, c.Reason = node, rules.ReasonLogout })
	}
	for _, user := range []string{"quinn", "rita"} {
		a.expect(rules.Success, onNode(1, arcs.Enter, user), onNode(2, arcs.Enter, user), onNode(1, arcs.Depart, user))
	}
	a.expect(rules.Success, onNode(2, arcs.Drained, "quinn"))
}

func (a author) ask() {
	a.expect(rules.Refused, nodetest.Mail(arcs.Ask, "bob", messages.Args{To: "alice", Text: "May I have it?"}))
	id := a.expect(rules.Refused, nodetest.Mail(arcs.Ask, "alice", messages.Args{To: "bob", Text: "Ready?", Waits: true})).Mail.ID
	a.expect(rules.Success, arcs.Command{Op: arcs.Requests, User: "bob"}, nodetest.Mail(arcs.Reply, "bob", messages.Args{ID: id, Text: "Yes."}))
	time.Sleep(time.Second)
	a.expect(rules.Success, arcs.Command{Op: arcs.Load, User: "alice", Resource: "draft-suspend"})
}

// crowd leaves the records that only numbers bring: the usage of pools past the
// tracked ones, and a queue that rests after many offers.
func (a author) crowd() {
	for n := range usage.MaxLocks + 1 {
		a.expect(rules.Refused, arcs.Command{Op: arcs.Refuse, User: "reader", Resource: "page-" + strconv.Itoa(n), Terms: rules.Terms{Gate: "page-{n}", Capacity: 1}})
	}
	for n := range 65 {
		a.expect(rules.Success, changed(atGate(arcs.KeepPlace, "fan-"+strconv.Itoa(n), "sale"), func(c *arcs.Command) { c.Capacity = 0 }))
	}
	a.expect(rules.Success, changed(atGate(arcs.Resize, "", "sale"), func(c *arcs.Command) { c.Capacity = 100 }))
}
