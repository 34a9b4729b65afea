package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Reports how many seats were used, and how many were wanted",
		Long: `
This says how many seats would have been enough in the last 30 days:

  caddy arcs usage --since 30d

The report's peak is the most seats that were in use at once. Its demand also
counts the people who were turned away. If the application has the "ledger"
option, this says who used the seats:

  caddy arcs usage --by user`,
	}
	c, flags := newClient(cmd, "all"), cmd.Flags()
	asCSV := flags.Bool("csv", false, "Print every row as CSV")
	asJSON := flags.Bool("json", false, "Print every row as JSON")
	flags.String("resource", "", "Report only this resource")
	flags.String("since", "", "Start this long ago (12h, 30d), or at this UTC date or time (default: all that is kept)")
	flags.String("step", "", "Give each row this length, 1h or 5m. With --by, it is month or day (default: 1h, or month)")
	by := flags.String("by", "", "Report the ledger's hours by user or by group")
	limit := flags.Uint("limit", 24, "Show at most this many rows in each table. The advice still covers all rows")

	return define(cmd, cobra.ExactArgs(0), func([]string) error {
		query := c.query("resource", "since", "step", "by")
		switch {
		case *asCSV && *asJSON:
			return misused(cmd, errors.New("give --csv or --json, not both"))
		case (*asCSV || *asJSON) && flags.Changed("limit"):
			return misused(cmd, errors.New("--limit applies only to the table: use --since to shorten CSV or JSON"))
		case *asCSV:
			query.Set("format", "csv")
		}
		body, err := c.send(cmd.Context(), call{method: http.MethodGet, route: "usage", query: query})
		if err != nil {
			return err
		}
		defer body.Close()
		if *asCSV || *asJSON {
			_, err := io.Copy(cmd.OutOrStdout(), body)
			return err
		}
		if query.Has("by") {
			if !flags.Changed("limit") {
				*limit = ledgerLength
			}
			return printLedgers(cmd.OutOrStdout(), json.NewDecoder(body), strings.EqualFold(strings.TrimSpace(*by), "group"), *limit)
		}
		return printUsage(cmd.OutOrStdout(), json.NewDecoder(body), *limit)
	})
}

// printUsage holds one pool of the array in memory at a time.
func printUsage(w io.Writer, reports *json.Decoder, limit uint) error {
	if _, err := reports.Token(); err != nil {
		return err
	}
	pools := 0
	for ; reports.More(); pools++ {
		var report manage.Usage
		if err := reports.Decode(&report); err != nil {
			return err
		}
		var out bytes.Buffer
		if pools > 0 {
			fmt.Fprintln(&out)
		}
		printReport(&out, report, limit)
		if _, err := out.WriteTo(w); err != nil {
			return err
		}
	}
	_, err := reports.Token()
	if err == nil && pools == 0 {
		_, err = fmt.Fprintln(w, "No resource was held or wanted in this time.")
	}
	return err
}

func printReport(w io.Writer, report manage.Usage, limit uint) {
	of := "resource"
	if report.Shared {
		of = "the resources that share"
	}
	fmt.Fprintf(w, "Application %s, %s %s\n%s\n", manage.VisibleName(report.Application), of, manage.VisibleName(report.Resource), manage.Visible(report.Advice))
	var rows [][]string
	all := uint(len(report.Rows))
	for _, r := range report.Rows[all-min(all, limit):] {
		rows = append(rows, []string{
			timeText(r.Time), strconv.Itoa(r.Peak), strconv.Itoa(r.Demand), capacityText(r.Capacity), strconv.Itoa(r.Refused),
			secondsText(r.FullSeconds), strconv.Itoa(r.Waits), secondsText(r.MeanWaitSeconds), secondsText(r.LongestWaitSeconds),
		})
	}
	printTable(w, rows, "TIME (UTC)", "PEAK", "DEMAND", "CAPACITY", "REFUSED", "FULL", "WAITS", "MEAN WAIT", "LONGEST WAIT")
	if 0 < limit && limit < all {
		fmt.Fprintf(w, "Showing the last %d of %d rows. --limit lists more, and --csv all.\n", limit, all)
	}
}
