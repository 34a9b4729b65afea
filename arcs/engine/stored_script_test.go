package engine_test

import (
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// author fills one application of a new data set. Extend its script with each new
// operation or key, in a way that shows in the description.
type author struct {
	*rig
	application string
}

// expect is the rig's, but sends each command as it is. Only alice has a token.
func (a author) expect(want arcs.Code, commands ...arcs.Command) (result arcs.Result) {
	a.Helper()
	for _, c := range commands {
		if c.Application = a.application; c.User == "alice" {
			c.Token = arcs.HashToken(a.application, c.User, keptToken)
		}
		var err error
		if result, err = a.Do(a.Context(), c); err != nil || result.Code != want {
			a.Fatalf("%+v gave %+v, %v; want %d", c, result, err, want)
		}
	}
	return result
}

func changed(c arcs.Command, change func(*arcs.Command)) arcs.Command {
	change(&c)
	return c
}

func toFeed(op arcs.Op, r events.Request) arcs.Command { return arcs.Command{Op: op, Feed: &r} }

func save(user, resource, state, savepoint string) arcs.Command {
	return arcs.Command{Op: arcs.Save, User: user, Resource: resource, Work: &work.Request{State: state, Savepoint: savepoint}}
}

func finish(user, resource string, r work.Request) arcs.Command {
	return arcs.Command{Op: arcs.Finish, User: user, Resource: resource, Work: &r}
}

func claimFrom(user, job string) arcs.Command {
	return arcs.Command{Op: arcs.Claim, User: user, Work: &work.Request{Job: job}}
}

// atGate is about a gate with one seat and a queue.
func atGate(op arcs.Op, user, resource string) arcs.Command {
	return arcs.Command{Op: op, User: user, Resource: resource, Gate: resource, Capacity: 1, Threshold: 120, Queue: true}
}

// useEverything sends every operation, and leaves every kind of record.
func (a author) useEverything() {
	a.subscribe()
	a.hold()
	a.passLimits()
	a.handOver()
	a.runJobs()
	a.useGates()
	a.useCeiling()
	a.wallStep.Add(int64(time.Hour))
	a.outage()
	a.ask()
	a.depart()
	// One seat is on offer, to someone whom the queue has not yet skipped.
	a.expect(arcs.Success, atGate(arcs.Enter, "olga", "booth"), atGate(arcs.Wait, "pat", "booth"), atGate(arcs.Leave, "olga", "booth"))
	a.wallStep.Add(int64(usage.FineStep))
	a.expect(arcs.Success, toFeed(arcs.Deliver, events.Request{Node: 7, Progress: []events.Progress{{ID: "hook", Cursor: 2, Backlog: 3, Error: "status 500"}}}))
}

func (a author) subscribe() {
	a.expect(arcs.Success,
		toFeed(arcs.Subscribe, events.Request{ID: "hook", Filter: `type == "bound"`, Callback: "http://127.0.0.1/hook", Validity: 3600}),
		toFeed(arcs.Subscribe, events.Request{ID: "webhook", Callback: "a label", Declared: true}),
		toFeed(arcs.Subscribe, events.Request{ID: "addressed", Callback: "http://127.0.0.1/addressed", Addressed: true}),
		toFeed(arcs.Subscribe, events.Request{ID: "brief", Callback: "http://127.0.0.1/brief", Validity: 5}),
		toFeed(arcs.Subscribe, events.Request{ID: "ended", Callback: "http://127.0.0.1/ended"}),
		toFeed(arcs.Unsubscribe, events.Request{ID: "ended"}),
		toFeed(arcs.Publish, events.Request{ID: keptPublication, Data: `{"n":1}`}))
}

func (a author) hold() {
	a.expect(arcs.Success, begin("alice", 600), begin("bob", 0), begin("zoë", 300), begin("leaver", 0), begin("sleeper", 2.5),
		changed(bind("alice", "licence", -3), func(c *arcs.Command) { c.Given, c.Data = c.Given|arcs.GivenData, "two\r\nlines, 日本語" }),
		bind("leaver", "licence", 3), bind("bob", "licence", 0), end("leaver"), bind("sleeper", "lock", 1),
		changed(bind("zoë", "awaited", 1), func(c *arcs.Command) { c.Queue = true }))
	fence := a.expect(arcs.Success, bind("bob", "briefly", 1)).Fence
	a.expect(arcs.Refused, bind("bob", "lock", 1), changed(release("bob", "briefly"), func(c *arcs.Command) { c.Fence = fence - 1 }))
	a.expect(arcs.Success, changed(release("bob", "briefly"), func(c *arcs.Command) { c.Reason = arcs.ReasonOperator }))
}

// passLimits has commands that would succeed if their limits were not read.
func (a author) passLimits() {
	a.expect(arcs.Success, atGate(arcs.Enter, "dave", "desk"), atGate(arcs.Wait, "erin", "desk"))
	elsewhere := func(op arcs.Op, user string) arcs.Command {
		return changed(atGate(op, user, "spare"), func(c *arcs.Command) { c.Gate = "desk" })
	}
	for _, past := range []struct {
		command arcs.Command
		limits  arcs.Limits
	}{
		{begin("surplus", 0), arcs.Limits{Users: 1}},
		{bind("bob", "spare", 1), arcs.Limits{UserBindings: 1}},
		{bind("bob", "spare", 1), arcs.Limits{Bindings: 1}},
		{changed(bind("bob", "spare", 1), func(c *arcs.Command) { c.Given, c.Data = arcs.GivenData, "data" }), arcs.Limits{DataBytes: 1}},
		{elsewhere(arcs.Wait, "surplus"), arcs.Limits{Places: 1}},
		{elsewhere(arcs.Wait, "surplus"), arcs.Limits{GatePlaces: 1}},
		{elsewhere(arcs.Wait, "erin"), arcs.Limits{UserPlaces: 1}},
		{elsewhere(arcs.Enter, "surplus"), arcs.Limits{GateSeats: 1}},
		{elsewhere(arcs.Enter, "dave"), arcs.Limits{UserSeats: 1}},
	} {
		past.command.Limits = past.limits
		a.expect(arcs.Refused, past.command)
	}
}

func (a author) handOver() {
	for _, r := range []work.Request{
		{Outcome: work.Reset, Savepoint: "mark"}, {Outcome: work.Undo}, {Outcome: work.Suspend},
		{Outcome: work.Close, Outputs: `{"pages":3}`}, {Outcome: work.Fail, Error: "torn", Code: -4},
	} {
		resource := "draft-" + string(r.Outcome)
		a.expect(arcs.Success, bind("bob", resource, 1), save("bob", resource, "first", "mark"), save("bob", resource, "second", ""), finish("bob", resource, r))
	}
	a.expect(arcs.Success, bind("alice", "draft-suspend", 1), save("alice", "draft-suspend", "third\n", ""),
		bind("bob", "forgotten", 1), save("bob", "forgotten", "lost", ""), release("bob", "forgotten"), arcs.Command{Op: arcs.Forget, Resource: "forgotten"})
}

func (a author) runJobs() {
	submit := func(job string, terms work.Terms) arcs.Command {
		return arcs.Command{Op: arcs.Submit, Work: &work.Request{Job: job, Terms: &terms}}
	}
	failure := work.Request{Outcome: work.Fail, Error: "unreadable", Code: 5}
	a.expect(arcs.Success,
		submit("scan", work.Terms{
			ChunkCount: 4, Experiment: "trial", Requires: []string{"sum"}, Attempts: 2, Callback: "http://127.0.0.1/scan",
			Chunks: []work.Description{{Location: "a"}, {Location: "b"}, {Location: "c", Size: "512", StartTime: "noon", EndTime: "night", Source: "tape"}},
		}),
		claimFrom("bob", "scan"), finish("bob", "scan/0", work.Request{Outcome: work.Close, Outputs: `{"sum":"9f"}`}),
		claimFrom("bob", "scan"), finish("bob", "scan/1", failure), claimFrom("bob", "scan"), finish("bob", "scan/1", failure),
		claimFrom("bob", "scan"), save("bob", "scan/2", "halfway", ""), release("bob", "scan/2"), claimFrom("zoë", "scan"),
		submit("mistake", work.Terms{ChunkCount: 1}), arcs.Command{Op: arcs.Discard, Work: &work.Request{Job: "mistake"}})
}

func (a author) useGates() {
	a.expect(arcs.Refused, atGate(arcs.Enter, "frank", "desk"), atGate(arcs.Enter, "quitter", "desk"),
		changed(atGate(arcs.Enter, "vip", "desk"), func(c *arcs.Command) { c.Priority = 5 }),
		changed(atGate(arcs.Refuse, "guest", "desk"), func(c *arcs.Command) { c.Queue, c.Allow = false, true }))
	a.expect(arcs.Success, atGate(arcs.Unqueue, "quitter", "desk"),
		atGate(arcs.Enter, "ousted", "editor"), atGate(arcs.Takeover, "grace", "editor"),
		changed(atGate(arcs.Enter, "hog", "kiosk"), func(c *arcs.Command) { c.MaxHold = 1 }), atGate(arcs.Wait, "heidi", "kiosk"),
		atGate(arcs.Enter, "ivan", "room"), atGate(arcs.Wait, "absent", "room"), atGate(arcs.Wait, "judy", "room"),
		changed(atGate(arcs.Resize, "", "room"), func(c *arcs.Command) { c.Capacity = 2 }))
	time.Sleep(7 * time.Second)
	a.expect(arcs.Success, checkIn("zoë"), atGate(arcs.Renew, "dave", "desk"),
		changed(atGate(arcs.Enter, "heidi", "kiosk"), func(c *arcs.Command) { c.MaxHold = 900 }))
	time.Sleep(10 * time.Second) // The absent one is skipped.
	a.expect(arcs.Success, changed(atGate(arcs.Enter, "judy", "room"), func(c *arcs.Command) { c.Capacity = 2 }),
		changed(atGate(arcs.Leave, "ivan", "room"), func(c *arcs.Command) { c.Reason = arcs.ReasonLogout }),
		changed(atGate(arcs.Seen, "grace", "editor"), func(c *arcs.Command) { c.At = arcs.Time(time.Hour) }))
}

func (a author) useCeiling() {
	underCeiling := func(user string) arcs.Command {
		return changed(bind(user, "capped", 0), func(c *arcs.Command) { c.Given, c.Ceiling = c.Given|arcs.GivenCeiling, 1 })
	}
	a.expect(arcs.Success, underCeiling("bob"))
	a.expect(arcs.Refused, underCeiling("zoë"))
}

// depart leaves one seat that its nodes have freed, and one that waits for a node.
func (a author) depart() {
	onNode := func(node uint64, op arcs.Op, user string) arcs.Command {
		return changed(atGate(op, user, "desk-of-"+user), func(c *arcs.Command) { c.Node, c.Reason = node, arcs.ReasonLogout })
	}
	for _, user := range []string{"quinn", "rita"} {
		a.expect(arcs.Success, onNode(1, arcs.Enter, user), onNode(2, arcs.Enter, user), onNode(1, arcs.Depart, user))
	}
	a.expect(arcs.Success, onNode(2, arcs.Drained, "quinn"))
}

func (a author) ask() {
	a.expect(arcs.Refused, mail(arcs.Ask, "bob", messages.Note{To: "alice", Text: "May I have it?"}))
	id := a.expect(arcs.Refused, mail(arcs.Ask, "alice", messages.Note{To: "bob", Text: "Ready?", Waits: true})).Mail.ID
	a.expect(arcs.Success, arcs.Command{Op: arcs.Requests, User: "bob"}, mail(arcs.Reply, "bob", messages.Note{ID: id, Text: "Yes."}))
	time.Sleep(time.Second)
	a.expect(arcs.Success, arcs.Command{Op: arcs.Load, User: "alice", Resource: "draft-suspend"})
}

// crowd leaves the records that only numbers bring: the usage of pools past the
// tracked ones, and a queue that rests after many offers.
func (a author) crowd() {
	for n := range usage.MaxLocks + 1 {
		a.expect(arcs.Refused, arcs.Command{Op: arcs.Refuse, User: "reader", Resource: "page-" + strconv.Itoa(n), Gate: "page-{n}", Capacity: 1})
	}
	for n := range 65 {
		a.expect(arcs.Success, changed(atGate(arcs.Wait, "fan-"+strconv.Itoa(n), "sale"), func(c *arcs.Command) { c.Capacity = 0 }))
	}
	a.expect(arcs.Success, changed(atGate(arcs.Resize, "", "sale"), func(c *arcs.Command) { c.Capacity = 100 }))
}
