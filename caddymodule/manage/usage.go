package manage

import (
	"fmt"
	"iter"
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
	var reports iter.Seq[usage.Report]
	d.leases.Inspect(d.id, func(v arcs.View) { reports = v.Usage(resource, step) })
	return func(yield func(Usage) bool) {
		for report := range reports {
			for len(report.Rows) > 0 && !report.Rows[0].Start.Add(step).After(since) {
				report.Rows = report.Rows[1:]
			}
			if len(report.Rows) > 0 && !yield(presentUsage(d.id, report)) {
				return
			}
		}
	}
}

func presentUsage(application string, report usage.Report) Usage {
	u := Usage{
		Application: application, Resource: report.Resource, Shared: report.Rest,
		Seats: Seats{usage.SeatsFor(report.Rows, 95), usage.SeatsFor(report.Rows, 99), usage.SeatsFor(report.Rows, 100)},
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
	u.DemandHidden = turnedAway > 0
	u.Advice = advise(&u, refused, turnedAway)
	return u
}

func advise(u *Usage, refused, turnedAway int) string {
	var text strings.Builder
	if u.Shared {
		fmt.Fprintf(&text, "These pools share one history. The busiest had %s at once.", count(u.Seats.ForAll, "holder", "holders"))
	} else {
		fmt.Fprintf(&text, "%s would have covered 95%% of the demand, %s 99%%, and %s all of it.",
			count(u.Seats.For95, "seat", "seats"), count(u.Seats.For99, "seat", "seats"), count(u.Seats.ForAll, "seat", "seats"))
	}
	switch {
	case turnedAway > 0:
		fmt.Fprintf(&text, " The cap hid the true demand: %s turned away, and might have stayed longer if let in.", count(turnedAway, "person was", "people were"))
		text.WriteString(" To measure it, raise the capacity, or at a gate use when_full allow.")
	case refused > 0:
		fmt.Fprintf(&text, " %s have been refused; when_full allow let them in, and they count as demand.", count(refused, "person would", "people would"))
	default:
		text.WriteString(" Nobody was refused.")
	}
	return text.String()
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
