package command

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/admin"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// A table lists less than JSON does, unless flags ask for more.
const (
	tableLength    = 50
	tableEvictions = 10
)

var boundsHelp = fmt.Sprintf(", up to %d (default: %d, or with --json %[1]d)", manage.MaxListed, tableLength)

// fitTable gives these bounds the length of a table, unless a flag has set them.
func fitTable(query url.Values, bounds ...string) {
	for _, bound := range bounds {
		if !query.Has(bound) {
			query.Set(bound, strconv.Itoa(tableLength))
		}
	}
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Shows who holds and who waits for each resource, and how far jobs are",
		Long: `
The first of these shows who holds and who waits for every resource, and the
second shows only what Alice has:

  caddy arcs status
  caddy arcs status --user alice

An overdue holder has been idle for longer than the threshold, and keeps the seat
only until someone needs it. Any jobs, overrides, pauses, bans and recent
evictions are listed too.`,
	}
	c, flags := newClient(cmd, "all"), cmd.Flags()
	asJSON := flags.Bool("json", false, "Print JSON")
	flags.String("resource", "", "Show only this resource")
	user := flags.String("user", "", "Show only this user")
	flags.String("job", "", "Show only this job, and who holds its chunks")
	flags.Int("pools", 0, "List at most this many resources and jobs of each application"+boundsHelp)
	flags.Int("limit", 0, "List at most this many current, overdue and waiting users of each resource"+boundsHelp)
	flags.Int("skip", 0, "Skip this many users at the start of each list, to see the next page")

	return define(cmd, cobra.ExactArgs(0), func([]string) error {
		query := c.query("resource", "user", "job", "pools", "limit", "skip")
		if !*asJSON {
			fitTable(query, "pools", "limit")
		}
		status, text, err := receive[admin.Status](cmd.Context(), c, call{method: http.MethodGet, route: "status", query: query})
		if err != nil {
			return err
		}
		tables := func(w io.Writer) { statusView{w, *user != "", query.Has("resource"), query.Has("job")}.print(status) }
		if err := printReply(cmd, *asJSON, text, tables); err != nil || status.StoreError == "" {
			return err
		}
		return failf(exitStoreFailing, "the lease store is failing, so nobody new gets a seat: %s", status.StoreError)
	})
}

// statusView prints a status as tables.
type statusView struct {
	w                            io.Writer
	oneUser, oneResource, oneJob bool
}

func (v statusView) print(status admin.Status) {
	for i, a := range status.Applications {
		if i > 0 {
			fmt.Fprintln(v.w)
		}
		printSize(v.w, a.ID, arcs.Totals{Counts: rules.Counts{Users: a.Users, Bindings: a.Bindings, Waiting: a.Waiting}, Jobs: a.JobCount, Saved: a.SavedCount})
		v.printJobs(a)
		if !v.oneJob {
			v.printPools(a)
		}
		printControls(v.w, a.Controls)
		if !v.oneUser && !v.oneResource && !v.oneJob && len(a.Controls) < a.ControlCount {
			fmt.Fprintf(v.w, "Showing %d of %d controls. --pools lists more, and --user or --resource picks one.\n", len(a.Controls), a.ControlCount)
		}
		v.printMembers(a.Pools)
		if v.oneJob && len(a.Pools) < a.Jobs[0].Running {
			fmt.Fprintf(v.w, "Showing %d of %d running chunks. --pools lists more.\n", len(a.Pools), a.Jobs[0].Running)
		}
		v.printEvictions(a.Evictions)
	}
}

func (v statusView) printJobs(application manage.Status) {
	var rows [][]string
	for _, j := range application.Jobs {
		rows = append(rows, []string{
			manage.VisibleName(j.ID), strconv.Itoa(j.ChunkCount), strconv.Itoa(j.Closed), strconv.Itoa(j.Failed), strconv.Itoa(j.Running), strconv.Itoa(j.Pending),
			cmp.Or(manage.VisibleName(j.Experiment), absent), timeText(j.Submitted),
		})
	}
	printTable(v.w, rows, "JOB", "CHUNKS", "CLOSED", "FAILED", "RUNNING", "PENDING", "EXPERIMENT", "SUBMITTED (UTC)")
	if !v.oneUser && !v.oneResource && !v.oneJob && len(rows) < application.JobCount {
		fmt.Fprintf(v.w, "Showing %d of %d jobs. --pools lists more, and --job picks one.\n", len(rows), application.JobCount)
	}
}

func (v statusView) printPools(application manage.Status) {
	var rows [][]string
	for _, p := range application.Pools {
		source := string(p.CapacitySource)
		if p.Paused {
			source += ", paused"
		}
		rows = append(rows, []string{manage.VisibleName(p.Resource), capacityText(p.Capacity), strconv.Itoa(p.Current), strconv.Itoa(p.Overdue), strconv.Itoa(p.Waiting), source})
	}
	printTable(v.w, rows, "RESOURCE", "CAPACITY", "CURRENT", "OVERDUE", "WAITING", "CAPACITY FROM")
	const more = "--pools lists more, and --resource picks one."
	switch {
	case v.oneUser && application.Cut:
		fmt.Fprintf(v.w, "Showing the first %d of this user's resources. %s\n", len(rows), more)
	case v.oneUser && len(rows)+len(application.Controls) == 0:
		fmt.Fprintln(v.w, "This user has a session, and holds nothing.")
	case !v.oneUser && !v.oneResource && len(rows) < application.PoolCount:
		fmt.Fprintf(v.w, "Showing %d of %d resources. %s\n", len(rows), application.PoolCount, more)
	}
}

func (v statusView) printMembers(pools []manage.Pool) {
	var rows [][]string
	all := 0
	for _, p := range pools {
		all += p.Size()
		for _, m := range p.Members {
			state, idle, seat, via := string(m.State), absent, absent, absent
			if m.Holder != nil {
				idle, seat, via = secondsText(m.IdleSeconds), strconv.Itoa(m.Seat), m.Via
			} else if m.Waiter != nil {
				state += " #" + strconv.Itoa(m.Position)
			}
			if m.Count > 0 {
				state += fmt.Sprintf(" (%d units)", m.Count)
			}
			rows = append(rows, []string{manage.VisibleName(p.Resource), manage.VisibleName(m.User), state, idle, seat, via, timeText(m.Since)})
		}
	}
	printTable(v.w, rows, "RESOURCE", "USER", "STATE", "IDLE", "SEAT", "VIA", "SINCE (UTC)")
	if !v.oneUser && len(rows) < all {
		fmt.Fprintf(v.w, "Showing %d of %d holders and waiters. --limit and --skip list others, and --user or --resource picks one.\n", len(rows), all)
	}
}

func (v statusView) printEvictions(evictions []manage.Eviction) {
	var rows [][]string
	for _, e := range evictions[:min(len(evictions), tableEvictions)] {
		rows = append(rows, []string{timeText(e.Time), manage.VisibleName(e.Resource), manage.VisibleName(e.User), string(e.Reason)})
	}
	printTable(v.w, rows, "EVICTED (UTC)", "RESOURCE", "USER", "REASON")
	if len(rows) < len(evictions) {
		fmt.Fprintf(v.w, "Showing the latest %d evictions. --json has %d.\n", len(rows), len(evictions))
	}
}
