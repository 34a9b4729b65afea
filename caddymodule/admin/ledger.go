package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// Ledgers is the reply of the usage route when it is asked by user or group.
type Ledgers []manage.Ledger

func serveLedger(w http.ResponseWriter, r *request) error {
	by, byErr := r.readChoice("by", "user", "group")
	step, stepErr := r.readChoice("step", "month", "day")
	format, formatErr := r.readChoice("format", "json", "csv")
	since, sinceErr := parseSince(r.query.Get("since"), time.Now())
	desks, err := r.desks(r.query.Get("application"))
	if err := cmp.Or(byErr, stepErr, formatErr, sinceErr, err); err != nil {
		return err
	}
	query := manage.LedgerQuery{ByGroup: by == "group", Daily: step == "day", Resource: r.query.Get("resource"), Since: since}
	var ledgers Ledgers
	for _, desk := range desks {
		if ledger := desk.Ledger(query); ledger.On || len(ledger.Rows) > 0 {
			ledgers = append(ledgers, ledger)
		}
	}
	switch {
	case len(ledgers) == 0:
		return fmt.Errorf("%w: no ledger is kept: add `ledger` to the application's block in the global arcs options, and reload", manage.ErrNotFound)
	case format == "json":
		return reply(w, ledgers)
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	return manage.WriteLedgerCSV(w, query.ByGroup, ledgers...)
}
