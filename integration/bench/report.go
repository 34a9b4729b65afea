package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

func newTable(w io.Writer, heading string) *tabwriter.Writer {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	return table
}

func reportCases(w io.Writer, cases []*benchCase) {
	table := newTable(w, "case\tclients\t  calls/s\t p50 µs\t p99 µs\t CPU µs\tRSS MB\trate ratio\tCPU ratio\tbaseline")
	defer table.Flush()
	for _, c := range cases {
		slices.Sort(c.latencies)
		fmt.Fprintf(table, "%s\t%7d\t%9s\t%7s\t%7s\t%7s\t%6s\t", c.name, len(c.clients), figure(c.of(rate).mean()),
			figure(c.percentile(50)), figure(c.percentile(99)), figure(c.cpuEach()*1e6), figure(c.of(resident).mean()/1e6))
		if c.baseline == nil {
			fmt.Fprintln(table, "\t\t")
		} else {
			fmt.Fprintf(table, "%s\t%s\t%s\n", c.of(rate).over(c.baseline.of(rate)), figure(c.cpuEach()/c.baseline.cpuEach()), c.baseline.name)
		}
	}
}

// cpuEach is taken over all rounds, since one may be only a few clock ticks long.
func (c *benchCase) cpuEach() float64 {
	const leastSeconds = 0.1
	cpu := sum(c.of(func(s sample) float64 { return s.cpu }))
	if cpu < leastSeconds {
		return math.NaN()
	}
	return cpu / sum(c.of(func(s sample) float64 { return s.calls }))
}

// percentile is in microseconds, and needs the latencies sorted.
func (c *benchCase) percentile(p int) float64 {
	if len(c.latencies) == 0 {
		return math.NaN()
	}
	return c.latencies[len(c.latencies)*p/100].Seconds() * 1e6
}

func reportVerdicts(w io.Writer, verdicts []verdict) {
	if len(verdicts) == 0 {
		return
	}
	table := newTable(w, "\nwork\ttarget\tmeasured (spread)\toutcome")
	defer table.Flush()
	for _, v := range verdicts {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", v.work, v.goal.text, v.measured, v.outcome())
	}
}
