package admin

import (
	"cmp"
	"net/http"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// Ordered is the reply of the set, pause, reset, ban and unban routes.
type Ordered struct {
	Forced
	// Controls are those that the user or the resource now has.
	Controls []manage.Control `json:"controls"`
}

func serveOrder(verb string) func(http.ResponseWriter, *request) error {
	return func(w http.ResponseWriter, r *request) error {
		desk, err := r.desk()
		if err != nil {
			return err
		}
		about := Forced{Application: desk.ID(), User: r.query.Get("user"), Resource: r.query.Get("resource")}
		err = desk.Give(r.Context(), r.log, manage.Order{
			Verb: verb, User: about.User, Resource: about.Resource, Capacity: r.query.Get("capacity"),
			For: r.query.Get("for"), Message: r.query.Get("message"), By: cmp.Or(r.query.Get("operator"), "the admin endpoint"),
		})
		if err != nil {
			return r.explain(err, about)
		}
		return reply(w, Ordered{about, desk.Controls(about.User, about.Resource)})
	}
}
