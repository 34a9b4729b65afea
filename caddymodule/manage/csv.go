package manage

import (
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"strconv"
	"time"
)

var csvColumns = []string{
	"time", "resource", "peak", "refused", "application", "demand", "capacity",
	"full_seconds", "waits", "mean_wait_seconds", "longest_wait_seconds", "shared",
}

// WriteCSV writes a header, and then a line for each row of each report. No cell
// opens as a formula.
func WriteCSV(w io.Writer, reports iter.Seq[Usage]) error {
	out := csv.NewWriter(w)
	if err := out.Write(csvColumns); err != nil {
		return err
	}
	for report := range reports {
		resource, application := textCell(report.Resource), textCell(report.Application)
		for _, row := range report.Rows {
			capacity := ""
			if row.Capacity != nil {
				capacity = strconv.Itoa(*row.Capacity)
			}
			err := out.Write([]string{
				row.Time.UTC().Format(time.RFC3339), resource, strconv.Itoa(row.Peak), strconv.Itoa(row.Refused),
				application, strconv.Itoa(row.Demand), capacity, decimal(row.FullSeconds), strconv.Itoa(row.Waits),
				decimal(row.MeanWaitSeconds), decimal(row.LongestWaitSeconds), strconv.FormatBool(report.Shared),
			})
			if err != nil {
				return err
			}
		}
	}
	out.Flush()
	return out.Error()
}

// formulaStart also looks after a semicolon, where the spreadsheets of many
// countries begin a new cell, and past what an import may trim.
var formulaStart = regexp.MustCompile(`(^|;)([\pZ\p{Cf}"]*[-=+@－＝＋＠])`)

func textCell(name string) string { return formulaStart.ReplaceAllString(Visible(name), "$1'$2") }

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
