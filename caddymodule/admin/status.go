package admin

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// Status is the reply of the status route.
type Status struct {
	// StoreError says why the store is failing, if it is.
	StoreError   string          `json:"store_error,omitempty"`
	Applications []manage.Status `json:"applications"`
}

func serveStatus(w http.ResponseWriter, r *request) error {
	selection := manage.Selection{
		User: r.query.Get("user"), Resource: r.query.Get("resource"), Job: r.query.Get("job"), Pools: manage.MaxListed, Limit: manage.MaxListed,
	}
	if selection.Job != "" && selection.User+selection.Resource != "" {
		return failf(http.StatusBadRequest, "the status of a job cannot be narrowed to a user or a resource: name only the job")
	}
	desks, err := r.desks(r.query.Get("application"))
	err = cmp.Or(
		r.readCount("pools", &selection.Pools, 0, manage.MaxListed),
		r.readCount("limit", &selection.Limit, 0, manage.MaxListed),
		r.readCount("skip", &selection.Skip, 0, math.MaxInt32),
		err,
	)
	if err != nil {
		return err
	}
	var status Status
	for _, desk := range desks {
		if application, found := desk.Status(selection); found {
			status.Applications = append(status.Applications, application)
		}
	}
	if len(status.Applications) == 0 {
		return notSelected(selection)
	}
	if err := r.leases.Failure(); err != nil {
		status.StoreError = err.Error()
	}
	return reply(w, status)
}

// readCount leaves n alone if the parameter is absent.
func (r *request) readCount(name string, n *int, least, most int) (err error) {
	if !r.query.Has(name) {
		return nil
	}
	if *n, err = strconv.Atoi(r.query.Get(name)); err != nil || *n < least || *n > most {
		return failf(http.StatusBadRequest, "%s is %.40q: give a whole number from %d to %d", name, r.query.Get(name), least, most)
	}
	return nil
}

func notSelected(s manage.Selection) error {
	switch {
	case s.Job != "":
		return fmt.Errorf("%w: there is no job %q", manage.ErrNotFound, s.Job)
	case s.Resource == "":
		return fmt.Errorf("%w: there is no user %q", manage.ErrNotFound, s.User)
	case s.User == "":
		return fmt.Errorf("%w: nobody holds or waits for %q", manage.ErrNotFound, s.Resource)
	}
	return fmt.Errorf("%w: %q neither holds nor waits for %q", manage.ErrNotFound, s.User, s.Resource)
}
