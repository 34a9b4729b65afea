package engine

import (
	"context"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
)

// Events returns the committed events that follow an ID, and a channel that is
// closed when there may be more, or the subscriptions may have changed.
func (e *Engine) Events(application string, after uint64) (page events.Page, more <-chan struct{}) {
	e.Inspect(application, func(v arcs.View) { page, more = v.Events(after), e.nextBatch() })
	return page, more
}

// nextBatch needs the lock.
func (e *Engine) nextBatch() <-chan struct{} {
	if e.applied == nil {
		e.applied = make(chan struct{})
	}
	return e.applied
}

// Feed is an application's events and subscriptions at one moment.
type Feed struct {
	events.Page
	Subscriptions []events.Subscription
	Owed          []events.Owed
	// More is closed when any of them may have changed.
	More  <-chan struct{}
	Epoch Epoch
}

// Epoch changes when an import or a snapshot replaces the whole state, after
// which an event's ID may stand for another event.
type Epoch struct{ state *arcs.State }

// Feed reads the whole journal, with the subscriptions.
func (e *Engine) Feed(application string) (feed Feed) {
	e.Inspect(application, func(v arcs.View) {
		feed = Feed{v.Events(0), v.Subscriptions(), v.Owed(), e.nextBatch(), Epoch{e.state}}
	})
	return feed
}

// Subscriptions returns an application's by ID, as this node knows them. The
// list must not be changed.
func (e *Engine) Subscriptions(application string) (list []events.Subscription) {
	e.Inspect(application, func(v arcs.View) { list = v.Subscriptions() })
	return list
}

// Lead asks for the right to deliver an application's events, which one node has
// at a time. It returns when the right ends, unless it is asked for again, or the
// zero time if another node has it. On a shared store it may take a write.
func (e *Engine) Lead(ctx context.Context, application string) (until time.Time, err error) {
	// A second short of the term, which other nodes count by their own clocks.
	until = time.Now().Add(events.DeliveryTerm - time.Second)
	if !e.shared {
		return until, nil
	}
	var may bool
	e.Inspect(application, func(v arcs.View) { may = v.MayLead(e.writer) })
	if !may {
		return time.Time{}, nil
	}
	result, err := e.Do(ctx, arcs.Command{Op: arcs.Deliver, Application: application, Feed: &events.Request{Node: e.writer}})
	if result.Code != arcs.Success {
		return time.Time{}, err
	}
	return until, nil
}

// progressPerCommand keeps a Deliver far smaller than a batch.
const progressPerCommand = 32

// RecordProgress commits how far deliveries have come.
func (e *Engine) RecordProgress(ctx context.Context, application string, progress []events.Progress) error {
	var calls []arcs.Call
	for some := range slices.Chunk(progress, progressPerCommand) {
		calls = append(calls, arcs.Call{Command: arcs.Command{Op: arcs.Deliver, Application: application, Feed: &events.Request{Progress: some}}})
	}
	_, err := e.Run(ctx, calls)
	return err
}
