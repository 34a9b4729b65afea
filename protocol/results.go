package protocol

import (
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func fillCode(r *reply, answer *arcs.Answer) {
	r.results = append(r.results, strconv.Itoa(int(answer.Code)))
}

func fillGrant(r *reply, answer *arcs.Answer) {
	fillCode(r, answer)
	if answer.Code == rules.Success {
		r.extras = append(r.extras, strconv.FormatUint(answer.Fence, 10), strconv.Itoa(answer.Seat))
	}
	switch units := answer.Units; {
	case units == nil:
	case answer.Code == rules.Success:
		r.extras = append(r.extras, joinSeats(units.Seats))
	default:
		r.extras = append(r.extras, "", "", "", strconv.Itoa(units.Capacity))
	}
}

func fillReport(r *reply, answer *arcs.Answer) {
	users := rowsOf(answer.Report.Users, func(row []string, u rules.UserRow) []string {
		return append(row, u.User, timestamp(u.Initial), timestamp(u.Activity), strconv.FormatFloat(u.Threshold, 'f', -1, 64))
	})
	bindings := rowsOf(answer.Report.Bindings, func(row []string, b rules.BindingRow) []string {
		row = append(row, b.User, b.Resource, timestamp(b.Initial), timestamp(b.Update), strconv.Itoa(int(b.Capacity)), b.Data)
		if b.Count != 0 {
			row = append(row, strconv.Itoa(int(b.Count)))
		}
		return row
	})
	r.results = append(r.results, timestamp(answer.Report.Time))
	r.tables = append(r.tables, users, bindings)
}

func subscriptionsReply(all []events.Subscription) reply {
	live := slices.DeleteFunc(slices.Clone(all), func(s events.Subscription) bool { return s.Expired && s.Backlog == 0 })
	rows := rowsOf(slices.Values(live), func(row []string, s events.Subscription) []string {
		var expiry string
		if s.ExpiresWall != 0 {
			expiry = timestamp(time.UnixMilli(s.ExpiresWall))
		}
		return append(row, s.ID, s.Filter, s.Callback, expiry, strconv.Itoa(s.Backlog), s.Error, strconv.FormatBool(s.Declared))
	})
	return reply{results: []string{timestamp(time.Now())}, tables: []iter.Seq[[]string]{rows}}
}

// rowsOf formats records as they are asked for, reusing one row.
func rowsOf[Record any](records iter.Seq[Record], appendCells func([]string, Record) []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		var row []string
		for record := range records {
			row = appendCells(row[:0], record)
			if !yield(row) {
				return
			}
		}
	}
}

func timestamp(t time.Time) string {
	return t.UTC().Format("2006-01-02T15:04:05.000")
}
