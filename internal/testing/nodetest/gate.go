package nodetest

import (
	"context"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Await makes a long poll, and returns how long it took.
func (r *Rig) Await(user string, longest time.Duration) (seats.Outlook, time.Duration) {
	ctx, cancel := context.WithTimeout(r.Context(), longest)
	defer cancel()
	began := time.Now()
	o, err := r.Seats.Await(ctx, new(Queued(user)), -1)
	if err != nil {
		r.Error(err)
	}
	return o, time.Since(began)
}

// ExpectPosition checks a user's position in the queue.
func (r *Rig) ExpectPosition(user string, want int) {
	r.Helper()
	if o, err := r.Seats.Look(new(Queued(user))); o.Position != want {
		r.Fatalf("%s is at %d, %v; want %d", user, o.Position, err, want)
	}
}

// Request is one in flight.
type Request struct {
	seats.Request
	wasCut atomic.Bool
}

// Cut notes that the request was cut.
func (q *Request) Cut() { q.wasCut.Store(true) }

// WasCut reports whether Cut has been called.
func (q *Request) WasCut() bool { return q.wasCut.Load() }

// StartRequest begins a request that must pass.
func (r *Rig) StartRequest(c arcs.Command) *Request {
	r.Helper()
	q := new(Request)
	q.Cutter = q
	if o, err := r.Seats.Enter(&c, &q.Request); !o.Holding {
		r.Fatalf("%s was refused: %v", c.User, err)
	}
	return q
}

// StartStream begins a request that passes and becomes a stream.
func (r *Rig) StartStream(c arcs.Command) *Request {
	r.Helper()
	q := r.StartRequest(c)
	q.Stream()
	return q
}

// StartPassive begins a passive request.
func (r *Rig) StartPassive(c arcs.Command) (q *Request, passed bool) {
	q = new(Request)
	q.Cutter = q
	o, _ := r.Seats.Follow(&c, &q.Request)
	return q, o.Holding
}

// ExpectCut checks whether the requests have been cut.
func (r *Rig) ExpectCut(want bool, requests ...*Request) {
	r.Helper()
	synctest.Wait()
	for i, q := range requests {
		if q.wasCut.Load() != want {
			r.Fatalf("request %d: cut is %v, want %v", i, !want, want)
		}
	}
}

// Logout gives up all of a user's seats and places.
func (r *Rig) Logout(user string) {
	r.Helper()
	if err := r.Seats.GiveUp(arcs.Key{Application: App, User: user}, rules.ReasonLogout); err != nil {
		r.Fatal(err)
	}
}
