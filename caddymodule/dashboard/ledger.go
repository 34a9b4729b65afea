package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// ledgerPage is a page of one period of the ledger, with the most hours first.
type ledgerPage struct {
	manage.Ledger
	// Periods has those that can be chosen, newest first.
	Periods []string `json:"periods"`
	Period  string   `json:"period"`
	Page    int      `json:"page"`
	Total   int      `json:"total"`
}

func (h *Handler) readLedger(r *http.Request) (ledger manage.Ledger, byGroup bool, err error) {
	query := r.URL.Query()
	desk, err := manage.Open(r.Context(), h.app, query.Get("application"))
	if err != nil {
		return ledger, false, err
	}
	byGroup = query.Get("by") == "group"
	return desk.Ledger(manage.LedgerQuery{ByGroup: byGroup, Daily: query.Get("step") == "day"}), byGroup, nil
}

func (h *Handler) serveLedger(w http.ResponseWriter, r *http.Request) error {
	ledger, _, err := h.readLedger(r)
	if err != nil {
		return err
	}
	query, reply := r.URL.Query(), ledgerPage{Ledger: ledger, Periods: []string{}}
	for _, row := range slices.Backward(ledger.Rows) {
		if len(reply.Periods) == 0 || row.Period != reply.Periods[len(reply.Periods)-1] {
			reply.Periods = append(reply.Periods, row.Period)
		}
	}
	if len(reply.Periods) > 0 {
		reply.Period = reply.Periods[max(slices.Index(reply.Periods, query.Get("period")), 0)]
	}
	rows := slices.DeleteFunc(ledger.Rows, func(row manage.LedgerRow) bool { return row.Period != reply.Period })
	slices.SortStableFunc(rows, func(x, y manage.LedgerRow) int { return cmp.Compare(y.Hours, x.Hours) })
	reply.Total, reply.Cut = len(rows), slices.ContainsFunc(rows, func(row manage.LedgerRow) bool { return row.Cut })
	if reply.Page, err = readPage(query, "page", len(rows), pageSize); err != nil {
		return err
	}
	reply.Rows = rows[reply.Page*pageSize : min((reply.Page+1)*pageSize, len(rows))]
	writeJSON(w, http.StatusOK, reply)
	return nil
}

func (h *Handler) serveLedgerCSV(w http.ResponseWriter, r *http.Request) error {
	ledger, byGroup, err := h.readLedger(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="arcs-ledger.csv"`)
	_ = manage.WriteLedgerCSV(w, byGroup, ledger) // Only a client that has left makes it fail.
	return nil
}
