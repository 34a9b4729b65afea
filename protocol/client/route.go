package client

import (
	"context"
	"reflect"
	"sync"
)

// route is what the sessions that could use each other's requests have in common.
type route struct {
	endpoint *endpoint
	// A server whose store is slow or failing still answers CheckIns at once, but not
	// if they share an array with other calls.
	checkIns, others batcher
	// sessions counts those that have not ended.
	sessions int
}

func newRoute(config Config) *route {
	r := &route{endpoint: newEndpoint(config)}
	r.checkIns.to, r.others.to = r.endpoint, r.endpoint
	return r
}

// routes has those of the live sessions, under their Config without its User.
//
// The threshold sets a call's timeout, so it must match too. If a request went on for a patient
// caller after a hasty one had tried again, it could deliver the hasty one's call out of order.
var routes = struct {
	sync.Mutex
	all map[Config]*route
}{all: map[Config]*route{}}

// joinRoute returns the route for a session, whose context says how long it needs it.
func joinRoute(ctx context.Context, config Config) *route {
	config.User = ""
	// A transport such as a function cannot be compared, so it may differ from every other.
	if !reflect.ValueOf(config).Comparable() {
		return newRoute(config)
	}
	routes.Lock()
	defer routes.Unlock()
	r := routes.all[config]
	if r == nil {
		r = newRoute(config)
		routes.all[config] = r
	}
	r.sessions++
	context.AfterFunc(ctx, func() {
		routes.Lock()
		defer routes.Unlock()
		if r.sessions--; r.sessions == 0 {
			delete(routes.all, config)
			r.endpoint.http.CloseIdleConnections()
		}
	})
	return r
}

// closeIfUnused follows a session's last call, which may have opened a connection after the route's end.
func (r *route) closeIfUnused() {
	routes.Lock()
	defer routes.Unlock()
	if r.sessions == 0 {
		r.endpoint.http.CloseIdleConnections()
	}
}
