package command

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/caddy-arcs/caddy-arcs/arcs/ledger"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/admin"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// ledgerLength is how many rows a ledger's table has, unless --limit is given.
const ledgerLength = 200

func printLedgers(w io.Writer, reply *json.Decoder, byGroup bool, limit uint) error {
	var ledgers admin.Ledgers
	if err := reply.Decode(&ledgers); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for i, l := range ledgers {
		if i > 0 {
			fmt.Fprintln(out)
		}
		printLedger(out, l, byGroup, limit)
	}
	return out.Flush()
}

func printLedger(w io.Writer, l manage.Ledger, byGroup bool, limit uint) {
	fmt.Fprintf(w, "Application %s: hours held while current\n", manage.VisibleName(l.Application))
	all := uint(len(l.Rows))
	rows := [][]string{{"PERIOD (UTC)", "USER", "GROUP", "RESOURCE", "HOURS", "SESSIONS", "WAITS", "MEAN WAIT"}}
	for _, r := range l.Rows[all-min(all, limit):] {
		rows = append(rows, []string{
			r.Period, cmp.Or(manage.VisibleName(r.User), "(others)"), cmp.Or(manage.VisibleName(r.Group), absent), cmp.Or(manage.VisibleName(r.Resource), "(others)"),
			strconv.FormatFloat(r.Hours, 'f', 2, 64), strconv.Itoa(r.Sessions), strconv.Itoa(r.Waits), secondsText(r.MeanWaitSeconds),
		})
	}
	for i := range rows {
		if byGroup {
			rows[i] = slices.Delete(rows[i], 1, 2)
		}
	}
	printTable(w, rows[1:], rows[0]...)
	if all == 0 {
		fmt.Fprintln(w, "Nothing was held in this time.")
	} else if limit < all {
		fmt.Fprintf(w, "Showing the last %d of %d rows. --limit lists more, and --csv all.\n", limit, all)
	}
	if l.Cut {
		fmt.Fprintf(w, "A period had more names than the ledger keeps, which is at most %d. The rest are summed under (others).\n", ledger.MaxAccounts)
	}
	if !l.On {
		fmt.Fprintln(w, "The ledger is off now, so nothing more is being counted.")
	}
}
