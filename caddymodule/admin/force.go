package admin

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// Forced is the reply of the end, release, delete and discard routes.
type Forced struct {
	Application string `json:"application"`
	User        string `json:"user,omitempty"`
	Resource    string `json:"resource,omitempty"`
	Job         string `json:"job,omitempty"`
}

func serveEnd(w http.ResponseWriter, r *request) error {
	return force(w, r, func(desk *manage.Desk, f Forced) error { return desk.End(r.Context(), r.log, f.User, nil) })
}

func serveRelease(w http.ResponseWriter, r *request) error {
	return force(w, r, func(desk *manage.Desk, f Forced) error {
		return desk.Release(r.Context(), r.log, f.User, f.Resource, nil)
	})
}

func serveDelete(w http.ResponseWriter, r *request) error {
	return force(w, r, func(desk *manage.Desk, f Forced) error { return desk.Delete(r.Context(), r.log, f.Resource) })
}

func serveDiscard(w http.ResponseWriter, r *request) error {
	return force(w, r, func(desk *manage.Desk, f Forced) error { return desk.Discard(r.Context(), r.log, f.Job) })
}

func force(w http.ResponseWriter, r *request, act func(*manage.Desk, Forced) error) error {
	desk, err := r.desk()
	if err != nil {
		return err
	}
	forced := Forced{desk.ID(), r.query.Get("user"), r.query.Get("resource"), r.query.Get("job")}
	if err := act(desk, forced); err != nil {
		return r.explain(err, forced)
	}
	return reply(w, forced)
}

// explain adds to an error what the operator can do about it.
func (r *request) explain(err error, about Forced) error {
	if errors.Is(err, manage.ErrNotFound) {
		return fmt.Errorf("%w%s", err, r.whereElse(about))
	}
	return unsettled(err)
}

// unsettled warns that a write which failed may be in the store all the same.
func unsettled(err error) error {
	if errors.Is(err, engine.ErrUnavailable) {
		return fmt.Errorf("%w, so this may or may not have taken effect: check the status once it recovers", err)
	}
	return err
}

// whereElse points to the same names in other applications, and to their lower
// case, which is what a gate with fold_case keeps.
func (r *request) whereElse(f Forced) string {
	var hints strings.Builder
	desks, _ := r.desks("") // The engine is running, so all of them open.
	for _, desk := range desks {
		has := func(user, resource string) bool {
			if r.URL.Path == Prefix+"delete" || r.URL.Path == Prefix+"state" {
				return desk.HasState(resource)
			}
			_, found := desk.Status(manage.Selection{User: user, Resource: resource, Job: f.Job})
			return found
		}
		switch {
		case has(f.User, f.Resource):
			if desk.ID() != f.Application {
				fmt.Fprintf(&hints, "; it was found in the application %s, so name that application", desk.ID())
			}
		case has(strings.ToLower(f.User), strings.ToLower(f.Resource)):
			fmt.Fprintf(&hints, "; it was found in lower case in the application %s", desk.ID())
		}
	}
	return hints.String()
}
