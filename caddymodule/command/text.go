package command

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// shown quotes a name that could hide something, steer the terminal or pass for
// two columns.
func shown(name string) string {
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	if strings.ContainsFunc(name, unprintable) || strings.HasPrefix(name, `"`) || strings.Contains(name, "  ") {
		return strconv.Quote(name)
	}
	return name
}

// printTable aligns rows under a header, after a blank line. It prints nothing
// if there are no rows.
func printTable(w io.Writer, rows [][]string, header ...string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(w)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	table.Flush()
}

// absent fills a cell that does not apply.
const absent = "-"

func capacityText(capacity *int) string {
	if capacity == nil {
		return absent
	}
	return strconv.Itoa(*capacity)
}

func secondsText(seconds float64) string {
	return (time.Duration(math.Round(seconds)) * time.Second).String()
}

func timeText(t time.Time) string { return t.UTC().Format(time.DateTime) }
