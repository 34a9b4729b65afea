package manage

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

// Usage yields the history of a resource, or with none of every pool, from a
// time on. Rows are hours, or if fine, five minutes of the last two days.
func (d *Desk) Usage(resource string, since time.Time, fine bool) iter.Seq[Usage] {
	step := time.Hour
	if fine {
		step = usage.FineStep
	}
	var reports, hourly iter.Seq[usage.Report]
	d.leases.Inspect(d.id, func(v arcs.View) { reports, hourly = v.Usage(resource, step), v.Usage(resource, time.Hour) })
	return func(yield func(Usage) bool) {
		// The advice always goes by hours. Shorter rows would give the same traffic another answer.
		nextHourly, stop := iter.Pull(hourly)
		defer stop()
		for report := range reports {
			hours, more := report, fine
			for more {
				hours, more = nextHourly()
				more = more && (hours.Resource != report.Resource || hours.Rest != report.Rest)
			}
			all := report.Rows
			report.Rows = rowsSince(all, step, since)
			if len(report.Rows) > 0 && !yield(presentUsage(d.id, report, all[:len(all)-len(report.Rows)], rowsSince(hours.Rows, time.Hour, since))) {
				return
			}
		}
	}
}

func rowsSince(rows []usage.Row, step time.Duration, since time.Time) []usage.Row {
	for len(rows) > 0 && !rows[0].Start.Add(step).After(since) {
		rows = rows[1:]
	}
	return rows
}

// Histories names the resources that have a history, with the Shared ones apart.
func (d *Desk) Histories() (names, shared []string) {
	d.leases.Inspect(d.id, func(v arcs.View) { names, shared = v.Histories() })
	slices.Sort(names)
	slices.Sort(shared)
	return names, shared
}

// presentUsage needs the earlier rows too, since a refusal counts only where it began.
func presentUsage(application string, report usage.Report, earlier, hours []usage.Row) Usage {
	u := Usage{
		Application: application, Resource: report.Resource, Shared: report.Rest,
		Seats: Seats{usage.SeatsFor(hours, 95), usage.SeatsFor(hours, 99), usage.SeatsFor(hours, 100)},
	}
	refused, turnedAway := 0, 0
	for _, row := range report.Rows {
		shown := UsageRow{
			Time: row.Start, Peak: row.Peak, Demand: row.Demand, Capacity: limited(row.Capacity), Refused: row.Refused,
			FullSeconds: row.Full.Seconds(), Waits: row.Waits, LongestWaitSeconds: row.LongestWait.Seconds(),
		}
		if row.Waits > 0 {
			shown.MeanWaitSeconds = (row.Waited / time.Duration(row.Waits)).Round(time.Millisecond).Seconds()
		}
		u.Rows = append(u.Rows, shown)
		refused, turnedAway = refused+row.Refused, turnedAway+row.Refused-row.Passed
	}
	stillWanted := refused == 0 && slices.ContainsFunc(report.Rows, func(row usage.Row) bool { return row.Demand > row.Peak })
	u.DemandHidden = turnedAway > 0 || stillWanted && !lastRefusedPassed(earlier)
	u.Advice = advise(&u, refused, turnedAway, stillWanted)
	return u
}

func lastRefusedPassed(rows []usage.Row) bool {
	for _, row := range slices.Backward(rows) {
		if row.Refused > 0 {
			return row.Passed == row.Refused
		}
	}
	return false
}

func advise(u *Usage, refused, turnedAway int, stillWanted bool) string {
	var text strings.Builder
	switch seats := u.Seats; {
	case u.Shared:
		fmt.Fprintf(&text, "These pools share one history. The busiest had %s at once.", count(seats.ForAll, "holder", "holders"))
	case seats.For95 == seats.ForAll:
		fmt.Fprintf(&text, "%s would have covered all of the demand.", count(seats.ForAll, "seat", "seats"))
	default:
		fmt.Fprintf(&text, "%s would have covered all of the demand, %d would have covered 99%% of it, and %d would have covered 95%%.",
			count(seats.ForAll, "seat", "seats"), seats.For99, seats.For95)
	}
	switch {
	case turnedAway > 0:
		fmt.Fprintf(&text, " The cap hid the true demand: someone was turned away %s, and might have stayed longer if let in.", count(turnedAway, "time", "times"))
	case u.DemandHidden:
		text.WriteString(" The cap hid the true demand: people who were turned away before this time still wanted a seat.")
	case stillWanted:
		text.WriteString(" People who found no seat before this time count as demand; when_full allow let them in.")
	case refused > 0:
		fmt.Fprintf(&text, " Someone would have been refused %s; when_full allow let them in, and they count as demand.", count(refused, "time", "times"))
	default:
		text.WriteString(" Nobody was refused.")
	}
	if u.DemandHidden {
		text.WriteString(" To measure it, raise the capacity, or at a gate use when_full allow.")
	}
	return text.String()
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
