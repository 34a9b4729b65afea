package manage

import (
	"encoding/csv"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/ledger"
)

// Ledger is one application's use by user or by group.
type Ledger struct {
	Application string `json:"application"`
	// On says that use is being booked now.
	On bool `json:"on"`
	// Cut says that some row is.
	Cut  bool        `json:"cut"`
	Rows []LedgerRow `json:"rows"`
}

// LedgerRow is the use of one resource by one user or group.
type LedgerRow struct {
	// Period is a day such as 2031-05-06, or a month such as 2031-05, in UTC.
	Period          string  `json:"period"`
	User            string  `json:"user,omitempty"`
	Group           string  `json:"group"`
	Resource        string  `json:"resource"`
	Hours           float64 `json:"hours"`
	Sessions        int     `json:"sessions"`
	Waits           int     `json:"waits"`
	MeanWaitSeconds float64 `json:"mean_wait_seconds"`
	// Cut says that the row sums all those whose names did not fit in the period.
	Cut bool `json:"cut"`
}

// LedgerQuery selects part of a ledger. The zero query has every user's months.
type LedgerQuery struct {
	ByGroup, Daily bool
	Resource       string
	Since          time.Time
}

// Ledger reads the use by user or group, oldest period first.
func (d *Desk) Ledger(q LedgerQuery) Ledger {
	var statement ledger.Statement
	d.leases.Inspect(d.id, func(v arcs.View) { statement = v.Ledger() })
	layout := "2006-01"
	if q.Daily {
		layout = time.DateOnly
	}
	result, first := Ledger{Application: d.id, On: statement.On(), Rows: []LedgerRow{}}, q.Since.UTC().Format(layout)
	for _, line := range statement.Lines(!q.Daily, q.merge) {
		row := LedgerRow{
			Period: line.Start.Format(layout), User: line.User, Group: line.Group, Resource: line.Resource,
			Hours: math.Round(float64(line.Held)/3.6) / 1e6, Sessions: line.Sessions, Waits: line.Waits,
			Cut: line.Resource == "" || !q.ByGroup && line.User == "",
		}
		if line.Waits > 0 {
			row.MeanWaitSeconds = float64(int(line.Waited)/line.Waits) / 1000
		}
		// A row that has lost its resource may hold use of the one that is wanted.
		if row.Period >= first && (q.Resource == "" || row.Resource == q.Resource || row.Resource == "") {
			result.Rows, result.Cut = append(result.Rows, row), result.Cut || row.Cut
		}
	}
	return result
}

func (q LedgerQuery) merge(a ledger.Account) ledger.Account {
	if q.ByGroup {
		a.User = ""
	}
	return a
}

// WriteLedgerCSV writes a header, and then a line for each row. No cell opens as a formula.
func WriteLedgerCSV(w io.Writer, byGroup bool, ledgers ...Ledger) error {
	out := csv.NewWriter(w)
	write := func(cells ...string) {
		if byGroup {
			cells = slices.Delete(cells, 1, 2)
		}
		_ = out.Write(cells) // The writer keeps its error.
	}
	write("period", "user", "group", "resource", "hours", "sessions", "waits", "mean_wait_seconds", "application", "cut")
	for _, l := range ledgers {
		for _, r := range l.Rows {
			write(r.Period, textCell(r.User), textCell(r.Group), textCell(r.Resource), decimal(r.Hours), strconv.Itoa(r.Sessions),
				strconv.Itoa(r.Waits), decimal(r.MeanWaitSeconds), textCell(l.Application), strconv.FormatBool(r.Cut))
		}
	}
	out.Flush()
	return out.Error()
}
