package node_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

const (
	// Every data set has these as its sessions' token, and as the ID of a publication.
	keptToken       = "a secret of the session"
	keptPublication = "once"

	everything = 1000
	infoTime   = "2006-01-02T15:04:05.000"
)

// description is what users see of one application. Kept data sets hold its
// text, so a section's wording never changes: what is new gets a new section.
type description struct {
	r           *nodetest.Rig
	application string
	text        strings.Builder
	members     []rules.Member
	saved       []*work.Saved
}

// describe reads the state, lets time pass, and then makes calls, whose answers
// show what no reading does.
func describe(r *nodetest.Rig) (text string) {
	synctest.Wait()
	sizes, err := backup.Check(bytes.NewReader(exportAll(r)))
	nodetest.NoError(r.T, err)
	var all []*description
	for _, application := range slices.Sorted(maps.Keys(sizes)) {
		d := &description{r: r, application: application}
		all = append(all, d)
		d.info()
		r.Inspect(application, d.read)
		r.Inspect(application, d.readEdits)
		r.Inspect(application, d.oversight)
		d.section("as time passes")
	}
	// Halfway between batches, until the longest threshold has passed.
	time.Sleep(time.Second / 2)
	for seconds := range 620 {
		for _, d := range all {
			r.Inspect(d.application, func(v arcs.View) { d.noteChanges(v, seconds) })
		}
		time.Sleep(time.Second)
	}
	for _, d := range all {
		d.call()
		text += d.text.String()
	}
	return text[1:]
}

func (d *description) section(name string) { d.line("\n# %s: %s", d.application, name) }

func (d *description) line(format string, args ...any) { fmt.Fprintf(&d.text, format+"\n", args...) }

func wallText(milliseconds int64) string {
	if milliseconds == 0 {
		return "never"
	}
	return clock.Wall(milliseconds).Time().Format(infoTime)
}

// labelled takes labels and values by turns, and leaves out the values that are zero.
func labelled(pairs ...any) (text string) {
	for pair := range slices.Chunk(pairs, 2) {
		if value := fmt.Sprint(pair[1]); !slices.Contains([]string{"", "0", "0s", "false"}, value) {
			text += fmt.Sprintf(", %s %s", pair[0], value)
		}
	}
	return text
}

func (d *description) report() rules.Report {
	report, err := d.r.Info(d.r.Context(), d.application, "", "")
	nodetest.NoError(d.r.T, err)
	return report
}

func (d *description) info() {
	d.section("Info")
	report := d.report()
	for u := range report.Users {
		d.line("%s since %s, active %s, threshold %v", u.User, u.Initial.Format(infoTime), u.Activity.Format(infoTime), u.Threshold)
	}
	for b := range report.Bindings {
		d.line("%s holds %s since %s, updated %s, capacity %v, data %q", b.User, b.Resource, b.Initial.Format(infoTime), b.Update.Format(infoTime), b.Capacity, b.Data)
	}
}

func membersOf(v arcs.View) (members []rules.Member) {
	for _, resource := range slices.Sorted(slices.Values(v.Resources(everything))) {
		holders := slices.Concat(v.PoolOf(resource).Members(rules.Current, 0, everything), v.PoolOf(resource).Members(rules.Overdue, 0, everything))
		slices.SortFunc(holders, func(a, b rules.Member) int { return a.Seat - b.Seat })
		members = slices.Concat(members, holders, v.PoolOf(resource).Members(rules.Waiting, 0, everything))
	}
	return members
}

func (d *description) read(v arcs.View) {
	d.section("holders and queues")
	d.members = membersOf(v)
	for _, m := range d.members {
		if m.State == rules.Waiting {
			d.line("%s: %s is number %d in the queue, priority %d, since %s", m.Resource, m.User, m.Position, m.Priority, m.Since.Format(infoTime))
		} else {
			d.line("%s: %s is %s in seat %d, fence %d%s", m.Resource, m.User, m.State, m.Seat, m.Fence, labelled("by Bind", m.ByAPI, "by a gate", m.ByGate))
		}
		if m.Count > 0 {
			d.line("%s: that is for %d units", m.Resource, m.Count)
		}
	}
	d.section("subscriptions")
	for _, s := range v.Feed().Subscriptions() {
		d.line("%s to %s, past event %d, expires %s%s", s.ID, s.Callback, s.Cursor, wallText(s.ExpiresWall),
			labelled("filter", s.Filter, "of the config", s.Declared, "backlog", s.Backlog, "error", s.Error, "ends with event", s.Last))
	}
	d.section("events")
	for _, e := range v.Feed().After(0).Events {
		d.line("%d %s %s%s", e.ID, wallText(e.Time), e.Type,
			labelled("user", e.User, "resource", e.Resource, "seat", e.Seat, "fence", e.Fence, "reason", e.Reason, "data", e.Data))
	}
	d.section("owed to callbacks")
	for _, owed := range v.Feed().Owed() {
		for _, e := range owed.Events {
			d.line("%s is owed event %d, data %s", owed.Subscription, e.ID, e.Data)
		}
	}
	d.readWork(v)
	d.section("usage")
	for _, step := range []time.Duration{time.Hour, usage.FineStep} {
		for report := range v.Usage("", step) {
			for _, row := range report.Rows {
				d.line("%s, %.0f minutes from %s%s", report.Resource, step.Minutes(), row.Start.Format("2006-01-02T15:04"), labelled(
					"gate", report.Gate, "other pools", report.Rest, "capacity", row.Capacity, "peak", row.Peak, "demand", row.Demand, "refused", row.Refused,
					"passed", row.Passed, "full", row.Full, "waits", row.Waits, "waited", row.Waited, "longest", row.LongestWait))
			}
		}
	}
}

func (d *description) readWork(v arcs.View) {
	d.section("saved state")
	d.saved = v.Work().SavedFrom("", "", everything)
	for _, saved := range d.saved {
		d.savedLines(saved)
	}
	d.section("jobs")
	for _, j := range v.Work().Summaries(everything) {
		d.line("%s of %s%s", j.ID, wallText(j.Submitted), labelled("experiment", j.Experiment, "chunks", j.ChunkCount,
			"pending", j.Pending, "running", j.Running, "closed", j.Closed, "failed", j.Failed))
		for _, c := range v.Work().Progress(work.Query{Job: j.ID}).Records {
			d.line("%s/%d is %s%s", j.ID, c.Number, c.Status, labelled("attempts", c.Attempts, "outputs", c.Outputs, "error", c.Error, "code", c.Code))
		}
	}
}

func (d *description) savedLines(saved *work.Saved) {
	for _, p := range saved.Points {
		if !p.Replaced {
			d.line("%s has %q of %s%s", saved.Resource, p.State, wallText(p.Time), labelled("savepoint", p.Name))
		}
	}
}

func (d *description) noteChanges(v arcs.View, seconds int) {
	for i, was := range d.members {
		now, stays := v.Membership(was.User, was.Resource)
		if !stays {
			now.State = "gone"
		}
		if d.members[i].State = now.State; now.State != was.State {
			d.line("after %d s, %s is %s at %s", seconds, was.User, now.State, was.Resource)
		}
	}
}

// do sends a command with the token that its user may need.
func (d *description) do(c arcs.Command) arcs.Result {
	c.Application, c.Token = d.application, rules.HashToken(d.application, c.User, keptToken)
	result, err := d.r.Calls.Do(d.r.Context(), c)
	nodetest.NoError(d.r.T, err)
	return result
}

func (d *description) call() {
	d.section("tokens and requests")
	for u := range d.report().Users {
		without, err := d.r.Calls.Do(d.r.Context(), arcs.Command{Op: arcs.Requests, Application: d.application, User: u.User})
		nodetest.NoError(d.r.T, err)
		with := d.do(arcs.Command{Op: arcs.Requests, User: u.User})
		if with.Code != rules.Success {
			continue // Only a gate knows the user.
		}
		d.line("%s gets %d without a token", u.User, without.Code)
		for _, request := range with.Mail.Requests {
			d.line("%s has request %d from %s: %q", u.User, request.ID, request.From, request.Text)
		}
	}

	d.section("going on")
	d.do(nodetest.Begin("newcomer", 0))
	d.line("the next fence is %d", d.do(nodetest.Bind("newcomer", "new", 1)).Fence)
	d.line("the next request is %d", d.do(arcs.Command{Op: arcs.Ask, User: "newcomer", Mail: &messages.Args{To: "newcomer"}}).Mail.ID)
	before, _ := d.r.Events(d.application, 0)
	d.do(arcs.Command{Op: arcs.Publish, Feed: &events.Args{ID: keptPublication}})
	after, _ := d.r.Events(d.application, 0)
	d.line("publishing %s adds %d events", keptPublication, after.LastID-before.LastID)
	d.undoSaves()
	d.claimChunks()
}

func (d *description) undoSaves() {
	for _, saved := range d.saved {
		for _, m := range d.members {
			if m.Resource == saved.Resource && d.do(finish(m.User, m.Resource, work.Args{Outcome: work.Undo})).Code == rules.Success {
				d.line("%s undoes its saves of %s", m.User, m.Resource)
				d.r.Inspect(d.application, func(v arcs.View) { d.savedLines(v.Work().Saved(m.Resource)) })
			}
		}
	}
}

// claimChunks closes each job's next chunk with no outputs, which shows the job's terms.
func (d *description) claimChunks() {
	var jobs []work.Summary
	d.r.Inspect(d.application, func(v arcs.View) { jobs = v.Work().Summaries(everything) })
	for _, j := range jobs {
		for result := d.do(claimFrom("newcomer", j.ID)); result.Code == rules.Success; result = d.do(claimFrom("newcomer", j.ID)) {
			c := result.Work
			d.line("Claim gives %s%s", c.Resource, labelled("attempt", c.Attempt, "state", c.State,
				"location", c.Location, "size", c.Size, "start", c.StartTime, "end", c.EndTime, "source", c.Source))
			if closed := d.do(finish("newcomer", c.Resource, work.Args{Outcome: work.Close})); closed.Work != nil {
				d.line("closing it without outputs counts as a failure")
			}
		}
	}
}
