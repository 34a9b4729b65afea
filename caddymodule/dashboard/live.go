package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// These bound the replies, however many hold or wait.
const (
	poolsListed   = 100
	pageSize      = 20
	matchesListed = 25
)

// live is all that the page asks for every few seconds.
type live struct {
	Applications []string `json:"applications"`
	// StoreFailure is empty while the store works.
	StoreFailure string             `json:"store_failure"`
	Application  manage.Application `json:"application"`
	// Pool is the chosen one, with a page of each list. It is null if there is none.
	Pool *manage.Pool `json:"pool"`
	// Pages has the number, from 0, of the page that is shown of each list.
	Pages map[string]int `json:"pages"`
	// PageSize is that of a pool's lists, and ListSize that of the pools, the jobs and the controls.
	PageSize int `json:"page_size"`
	ListSize int `json:"list_size"`
}

func (h *Handler) serveLive(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	leases, err := h.app.Node(r.Context())
	if err != nil {
		return err
	}
	id := query.Get("application")
	if id == "" {
		id = h.firstInUse(leases)
	}
	desk, err := manage.Open(r.Context(), h.app, id)
	if err != nil {
		return err
	}
	reply := live{Pages: map[string]int{}, PageSize: pageSize, ListSize: poolsListed}
	if err := reply.showOverview(desk, query); err != nil {
		return err
	}
	for _, application := range h.app.Applications() {
		reply.Applications = append(reply.Applications, application.ID)
	}
	if err := leases.Failure(); err != nil {
		reply.StoreFailure = err.Error()
	}
	resource := query.Get("resource")
	if pools := reply.Application.Pools; len(pools) > 0 {
		resource = cmp.Or(resource, pools[0].Resource)
	}
	if resource != "" {
		if err := reply.showPool(desk, resource, query); err != nil {
			return err
		}
	}
	writeJSON(w, http.StatusOK, reply)
	return nil
}

// firstInUse picks the application to open with, preferring the default one.
func (h *Handler) firstInUse(leases *node.Node) string {
	for _, application := range slices.Insert(h.app.Applications(), 0, &host.Application{ID: host.DefaultApplication}) {
		var totals arcs.Totals
		leases.Inspect(application.ID, func(v arcs.View) { totals = v.Totals() })
		if totals != (arcs.Totals{}) || len(host.GatesOf(h.app, application.ID)) > 0 {
			return application.ID
		}
	}
	return host.DefaultApplication
}

// readPage returns the page of a list that the query names, or the last if the list is no longer so long.
func readPage(query url.Values, list string, length, size int) (int, error) {
	number, err := strconv.Atoi(cmp.Or(query.Get(list), "0"))
	if err != nil || number < 0 {
		return 0, fmt.Errorf("%w: %s must be the number of a page, from 0", errBadRequest, list)
	}
	return min(number, max(length-1, 0)/size), nil
}

func (l *live) showOverview(desk *manage.Desk, query url.Values) (err error) {
	counts := desk.Overview(0, manage.Skip{})
	for list, length := range map[string]int{"pools": counts.PoolCount, "jobs": counts.JobCount, "controls": counts.ControlCount} {
		if l.Pages[list], err = readPage(query, list, length, poolsListed); err != nil {
			return err
		}
	}
	l.Application = desk.Overview(poolsListed, manage.Skip{
		Pools: l.Pages["pools"] * poolsListed, Jobs: l.Pages["jobs"] * poolsListed, Controls: l.Pages["controls"] * poolsListed,
	})
	return nil
}

func (l *live) showPool(desk *manage.Desk, resource string, query url.Values) error {
	pool := desk.Pool(resource, 0)
	l.Pool = &pool
	for _, state := range []rules.Membership{rules.Current, rules.Overdue, rules.Waiting} {
		page, err := readPage(query, string(state), pool.Length(state), pageSize)
		if err != nil {
			return err
		}
		l.Pages[string(state)] = page
		pool.Members = append(pool.Members, desk.Members(resource, state, page*pageSize, pageSize)...)
	}
	return nil
}

// serveFound reads again what a search found, so that its rows stay as fresh as the others.
func (h *Handler) serveFound(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	if len(query["user"]) > matchesListed || len(query["resource"]) > matchesListed {
		return fmt.Errorf("%w: name at most %d users and as many resources", errBadRequest, matchesListed)
	}
	desk, err := manage.Open(r.Context(), h.app, query.Get("application"))
	if err == nil {
		writeJSON(w, http.StatusOK, desk.Find(query["user"], query["resource"]))
	}
	return err
}

func (h *Handler) serveSearch(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	text := strings.TrimSpace(query.Get("text"))
	if text == "" {
		return fmt.Errorf("%w: there is no text to search for", errBadRequest)
	}
	desk, err := manage.Open(r.Context(), h.app, query.Get("application"))
	if err != nil {
		return err
	}
	matches, err := desk.Search(r.Context(), text, matchesListed)
	if err == nil {
		writeJSON(w, http.StatusOK, matches)
	}
	return err
}
