package dashboard

import (
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

const day = 24 * time.Hour

// span is a range of the chart. Its step keeps it under 600 points.
type span struct{ length, step time.Duration }

var spans = map[string]span{
	"3h":  {3 * time.Hour, usage.FineStep},
	"2d":  {2 * day, usage.FineStep},
	"7d":  {7 * day, time.Hour},
	"30d": {30 * day, 3 * time.Hour},
	"13m": {397 * day, day},
}

func (s span) fine() bool { return s.step < time.Hour }

// bounds returns the whole steps that end with the present one.
func (s span) bounds(now time.Time) (from, to time.Time) {
	to = now.Truncate(s.step).Add(s.step)
	return to.Add(-s.length), to
}

// history is one pool's chart.
type history struct {
	From        time.Time `json:"from"`
	To          time.Time `json:"to"`
	StepSeconds float64   `json:"step_seconds"`
	Advice      string    `json:"advice"`
	// Points leaves out the steps in which nobody held or wanted the pool.
	Points []point `json:"points"`
	// Resources names histories that can be chosen, also of pools that are empty now.
	Resources []string `json:"resources"`
	// Shared names those that stand for many pools. A pool may have such a name too.
	Shared []string `json:"shared"`
}

// point has the highest figures of one step, and the sum of its refusals.
type point struct {
	Time     time.Time `json:"time"`
	Peak     int       `json:"peak"`
	Demand   int       `json:"demand"`
	Capacity *int      `json:"capacity"`
	Refused  int       `json:"refused"`
}

func (h *Handler) openHistory(r *http.Request) (*manage.Desk, span, error) {
	query := r.URL.Query()
	s, known := spans[query.Get("range")]
	if !known {
		return nil, s, fmt.Errorf("%w: range must be 3h, 2d, 7d, 30d or 13m", errBadRequest)
	}
	desk, err := manage.Open(r.Context(), h.app, query.Get("application"))
	return desk, s, err
}

func (h *Handler) serveHistory(w http.ResponseWriter, r *http.Request) error {
	desk, s, err := h.openHistory(r)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	reply := history{StepSeconds: s.step.Seconds(), Points: []point{}}
	reply.Resources, reply.Shared = desk.Histories()
	reply.From, reply.To = s.bounds(time.Now())
	if query.Get("resource") != "" {
		for report := range chosenUsage(desk, query, reply.From, s) {
			reply.Advice, reply.Points = report.Advice, merge(report.Rows, s.step)
		}
	}
	writeJSON(w, http.StatusOK, reply)
	return nil
}

// chosenUsage yields the one history that a query names, or with no resource all.
func chosenUsage(desk *manage.Desk, query url.Values, from time.Time, s span) iter.Seq[manage.Usage] {
	resource, shared := query.Get("resource"), query.Get("shared") == "true"
	return func(yield func(manage.Usage) bool) {
		for report := range desk.Usage(resource, from, s.fine()) {
			if (resource == "" || report.Shared == shared) && !yield(report) {
				return
			}
		}
	}
}

func merge(rows []manage.UsageRow, step time.Duration) (points []point) {
	for _, row := range rows {
		if start := row.Time.Truncate(step); len(points) == 0 || !points[len(points)-1].Time.Equal(start) {
			points = append(points, point{Time: start})
		}
		p := &points[len(points)-1]
		p.Peak, p.Demand, p.Capacity = max(p.Peak, row.Peak), max(p.Demand, row.Demand), row.Capacity
		p.Refused += row.Refused
	}
	return points
}

// serveCSV sends the rows behind a chart, or with no resource, behind them all.
func (h *Handler) serveCSV(w http.ResponseWriter, r *http.Request) error {
	desk, s, err := h.openHistory(r)
	if err != nil {
		return err
	}
	from, _ := s.bounds(time.Now())
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="arcs-usage.csv"`)
	_ = manage.WriteCSV(w, chosenUsage(desk, r.URL.Query(), from, s)) // Only a client that has left makes it fail.
	return nil
}
