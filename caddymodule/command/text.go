package command

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// printReply prints a reply's JSON, or else its tables, in one write.
func printReply(cmd *cobra.Command, asJSON bool, text []byte, tables func(io.Writer)) error {
	var out bytes.Buffer
	if !asJSON {
		tables(&out)
	} else if err := json.Indent(&out, text, "", "  "); err != nil {
		return err
	}
	_, err := out.WriteTo(cmd.OutOrStdout())
	return err
}

// printSize prints the line that sums an application up.
func printSize(w io.Writer, id string, size arcs.Totals) {
	count := func(n int, noun string) string { return strconv.Itoa(n) + " " + english.PluralWord(n, noun, "") }
	fmt.Fprintf(w, "Application %s: %s, %s, %d waiting", manage.VisibleName(id), count(size.Users, "user"), count(size.Bindings, "binding"), size.Waiting)
	if size.Jobs > 0 {
		fmt.Fprint(w, ", ", count(size.Jobs, "job"))
	}
	if size.Saved > 0 {
		fmt.Fprint(w, ", ", count(size.Saved, "resource"), " with saved state")
	}
	fmt.Fprintln(w)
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
