package arcs

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// emit reports a change to the engine and, unless it is an offer, to subscribers.
func (a *application) emit(e Event) *Event {
	if e.Type != Offered && e.Type != Departing {
		a.feed.Add(events.Event{
			Time: int64(a.state.wall), Type: string(e.Type), User: e.User, Resource: e.Resource,
			Seat: e.Seat, Fence: e.Fence, Reason: string(e.Reason),
		})
	}
	a.state.events = append(a.state.events, e)
	return &a.state.events[len(a.state.events)-1]
}

// nudge has the engine wake the calls that wait for a user's mail, or for a job.
func (a *application) nudge(userName, job string) {
	a.emit(Event{Type: Offered, Application: a.name, User: userName, Resource: job})
}

// dataOf gives an event's Data. It fails only for Outputs that no caller can send.
func dataOf[T question | *work.Notice](data T) string {
	text, _ := json.Marshal(data)
	return string(text)
}

// applyToFeed runs a command that has a Request.
func (a *application) applyToFeed(c *Command) Result {
	r, now, done := c.Feed, time.Duration(a.state.now), true
	switch {
	case r == nil:
		done = false
	case c.Op == Subscribe:
		var full bool
		if done, full = a.feed.Subscribe(r, time.Duration(span(r.Validity)), now, int64(a.state.wall)); full {
			return Result{Err: limit.Reached("an application", events.MaxSubscriptions, "subscriptions")}
		}
	case c.Op == Unsubscribe:
		done = a.feed.Unsubscribe(r)
	case c.Op == Publish:
		a.feed.Publish(r, int64(a.state.wall))
	case c.Op == Deliver:
		if len(r.Progress) > 0 {
			a.feed.Record(r.Progress)
		}
		done = r.Node == 0 || a.feed.Lead(r.Node, now)
	}
	if done {
		return Result{Code: Success}
	}
	return Result{Code: Refused}
}

// Events returns those that follow an ID.
func (v View) Events(after uint64) events.Page { return v.a.feed.After(after) }

// Subscriptions returns a list that any goroutine may read later.
func (v View) Subscriptions() []events.Subscription { return v.a.feed.Subscriptions() }

// Owed returns the events that jobs' callbacks have yet to get.
func (v View) Owed() []events.Owed { return v.a.feed.Owed() }

// MayLead reports whether a node would get the right to deliver.
func (v View) MayLead(node uint64) bool { return v.a.feed.MayLead(node, time.Duration(v.now)) }

func (w *chunker) writeFeed(feed *events.Stored) bool {
	w.chunk.Feed.Header = feed.Header
	for _, s := range feed.Subscriptions {
		w.bytes += len(s.Filter) + len(s.Callback) + len(s.Error)
		w.chunk.Feed.Subscriptions = append(w.chunk.Feed.Subscriptions, s)
		if !w.grew(s.ID) {
			return false
		}
	}
	for _, e := range feed.Events {
		w.bytes += len(e.User) + len(e.Resource)
		w.chunk.Feed.Events = append(w.chunk.Feed.Events, e)
		if !w.grew(e.Data) {
			return false
		}
	}
	for _, o := range feed.Owed {
		for one := range slices.Chunk(o.Events, 1) {
			w.bytes += one[0].Bytes()
			w.chunk.Feed.Owed = append(w.chunk.Feed.Owed, events.Owed{Subscription: o.Subscription, Events: one})
			if !w.grew(o.Subscription) {
				return false
			}
		}
	}
	for _, d := range feed.Publications {
		w.chunk.Feed.Publications = append(w.chunk.Feed.Publications, d)
		if !w.grew("") {
			return false
		}
	}
	return true
}
