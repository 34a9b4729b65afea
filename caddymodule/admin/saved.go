package admin

import (
	"cmp"
	"net/http"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// SavedList is the reply of the saved route.
type SavedList struct {
	// Applications leaves out those that have nothing to list.
	Applications []manage.SavedPage `json:"applications"`
}

func serveSaved(w http.ResponseWriter, r *request) error {
	limit := manage.MaxListed
	desks, err := r.desks(r.query.Get("application"))
	if err := cmp.Or(r.readCount("limit", &limit, 1, manage.MaxListed), err); err != nil {
		return err
	}
	list := SavedList{Applications: []manage.SavedPage{}}
	for _, desk := range desks {
		if page := desk.Saved(r.query.Get("prefix"), r.query.Get("after"), limit); len(page.Saved) > 0 {
			list.Applications = append(list.Applications, page)
		}
	}
	return reply(w, list)
}

func serveState(w http.ResponseWriter, r *request) error {
	desk, err := r.desk()
	if err != nil {
		return err
	}
	resource := r.query.Get("resource")
	state, err := desk.State(r.log, resource, r.query.Get("savepoint"))
	if err != nil {
		return r.explain(err, Forced{Application: desk.ID(), Resource: resource})
	}
	return reply(w, state)
}
