package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"text/tabwriter"
)

func report(w io.Writer, cases []*benchCase, o options) {
	fmt.Fprintf(w, "%s/%s, %d cores shared with the load generator, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	fmt.Fprintf(w, "Medians of %d rounds of %v. Ratios are to the baseline, with their lowest and highest round.\n\n", o.rounds, o.duration)

	rate := func(s sample) float64 { return s.rate }
	cpu := func(s sample) float64 { return s.cpu }
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "case\tclients\tcalls/s\tp50 µs\tp99 µs\tCPU µs\trate ratio\tCPU ratio\tbaseline")
	for _, c := range cases {
		fmt.Fprintf(table, "%s\t%7d\t%7s\t%6s\t%6s\t%6s\t", c.name, len(c.clients), c.figure(rate),
			c.figure(func(s sample) float64 { return s.p50 }), c.figure(func(s sample) float64 { return s.p99 }), c.figure(cpu))
		if c.baseline == nil {
			fmt.Fprintln(table, "\t\t")
		} else {
			fmt.Fprintf(table, "%s\t%s\t%s\n", c.ratio(rate), c.ratio(cpu), c.baseline.name)
		}
	}
	table.Flush()
}

func (c *benchCase) values(of func(sample) float64) []float64 {
	values := make([]float64, len(c.samples))
	for round, s := range c.samples {
		values[round] = of(s)
	}
	return values
}

func (c *benchCase) figure(of func(sample) float64) string {
	if m := median(c.values(of)); !math.IsNaN(m) {
		return fmt.Sprintf("%.0f", m)
	}
	return "-"
}

func (c *benchCase) ratio(of func(sample) float64) string {
	ratios := c.values(of)
	for round, baseline := range c.baseline.values(of) {
		ratios[round] /= baseline
	}
	if m := median(ratios); !math.IsNaN(m) {
		return fmt.Sprintf("%.2f (%.2f-%.2f)", m, slices.Min(ratios), slices.Max(ratios))
	}
	return "-"
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
