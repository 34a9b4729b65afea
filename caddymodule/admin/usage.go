package admin

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func serveUsage(w http.ResponseWriter, r *request) error {
	if r.query.Has("by") {
		return serveLedger(w, r)
	}
	resource := r.query.Get("resource")
	step, stepErr := r.readChoice("step", "1h", "5m")
	format, formatErr := r.readChoice("format", "json", "csv")
	since, sinceErr := parseSince(r.query.Get("since"), time.Now())
	desks, err := r.desks(r.query.Get("application"))
	if err := cmp.Or(stepErr, formatErr, sinceErr, err); err != nil {
		return err
	}
	if resource != "" && isEmpty(usageOf(desks, resource, time.Time{}, false)) {
		return fmt.Errorf("%w: %q has no usage history of its own", manage.ErrNotFound, resource)
	}
	write, contentType := writeUsageJSON, "application/json"
	if format == "csv" {
		write, contentType = manage.WriteCSV, "text/csv; charset=utf-8"
	}
	w.Header().Set("Content-Type", contentType)
	return write(w, usageOf(desks, resource, since, step == "5m"))
}

func (r *request) readChoice(name, usual, other string) (string, error) {
	choice := strings.ToLower(cmp.Or(r.query.Get(name), usual))
	if choice != usual && choice != other {
		return "", failf(http.StatusBadRequest, "%s is %.40q: give %s or %s", name, choice, usual, other)
	}
	return choice, nil
}

func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := caddy.ParseDuration(strings.ToLower(text)); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04"} {
		if since, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			return since, nil
		}
	}
	return time.Time{}, failf(http.StatusBadRequest, "since is %.40q: give a duration such as 12h or 30d, a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z", text)
}

func usageOf(desks []*manage.Desk, resource string, since time.Time, fine bool) iter.Seq[manage.Usage] {
	return func(yield func(manage.Usage) bool) {
		for _, desk := range desks {
			for report := range desk.Usage(resource, since, fine) {
				if !yield(report) {
					return
				}
			}
		}
	}
}

func isEmpty(reports iter.Seq[manage.Usage]) bool {
	for range reports {
		return false
	}
	return true
}

// writeUsageJSON writes an array, holding one pool in memory at a time.
func writeUsageJSON(w io.Writer, reports iter.Seq[manage.Usage]) error {
	fmt.Fprint(w, "[")
	separator := ""
	for report := range reports {
		fmt.Fprint(w, separator)
		if err := writeJSON(w, report); err != nil {
			return err
		}
		separator = ","
	}
	_, err := fmt.Fprintln(w, "]")
	return err
}
