package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
)

const (
	// A courier rests between its looks at the journal, or a busy node would wake it for each batch.
	busyRest, idleRest = 5 * time.Millisecond, 200 * time.Millisecond
	// pollInterval is for what no batch announces, such as another node's silence.
	pollInterval   = 250 * time.Millisecond
	recordInterval = time.Second
	renewWithin    = events.DeliveryTerm / 2
)

func (c *courier) run(ctx context.Context) {
	defer c.endTerm()
	for ctx.Err() == nil {
		feed := readFeed(c.leases, c.application)
		if feed.Epoch != c.epoch {
			// The state has been replaced. The cursors point into the former journal, so they are not
			// recorded.
			if c.term != nil {
				c.term.end()
			}
			c.epoch, c.declared, c.term = feed.Epoch, nil, nil
		}
		if next := c.settings.Load(); c.declared != next {
			err := c.declare(ctx, next.Webhooks)
			next.attempt.Do(func() { close(next.attempted) })
			if err == nil {
				c.declared = next
				continue
			}
		} else if behind := c.deliver(ctx, feed); behind {
			continue
		}
		c.await(ctx, feed)
	}
}

func (c *courier) await(ctx context.Context, feed feedState) {
	rest, more, poll := idleRest, feed.More, (<-chan time.Time)(nil)
	if len(feed.Subscriptions) > 0 {
		rest = busyRest
	}
	if c.term != nil || c.declared != c.settings.Load() || hasWork(feed) {
		poll = time.After(pollInterval)
	}
	select {
	case <-time.After(rest):
	case <-c.configured:
		return
	case <-ctx.Done():
	}
	select {
	case <-more:
	case <-poll:
	case <-c.configured:
	case <-ctx.Done():
	}
}

// declare brings the store's declared subscriptions in line with the config.
func (c *courier) declare(ctx context.Context, webhooks []Webhook) error {
	stored, err := c.leases.Calls.Subscriptions(c.application)
	if err != nil {
		return err
	}
	var calls []arcs.Call
	call := func(op arcs.Op, r events.Args) {
		r.Declared = true
		calls = append(calls, arcs.Call{Command: arcs.Command{Op: op, Application: c.application, Feed: &r}})
	}
	for _, s := range stored {
		if s.Declared && !slices.ContainsFunc(webhooks, func(w Webhook) bool { return w.ID == s.ID }) {
			call(arcs.Unsubscribe, events.Args{ID: s.ID})
		}
	}
	for _, w := range webhooks {
		if !slices.ContainsFunc(stored, func(s events.Subscription) bool {
			return s.Declared && s.ID == w.ID && s.Filter == w.Filter && s.Callback == w.Label
		}) {
			call(arcs.Subscribe, events.Args{ID: w.ID, Filter: w.Filter, Callback: w.Label})
		}
	}
	if len(calls) == 0 {
		return nil
	}
	_, err = c.leases.Calls.Run(ctx, calls)
	return err
}

// hasWork reports whether any subscription is behind the journal.
func hasWork(feed feedState) bool {
	return slices.ContainsFunc(feed.Subscriptions, func(s events.Subscription) bool { return s.Cursor < feed.LastID })
}

// deliver does one round, and reports whether events remain to be sorted.
func (c *courier) deliver(ctx context.Context, feed feedState) (behind bool) {
	if c.term != nil && c.term.over() {
		c.endTerm()
		return true // with the cursors that were just recorded
	}
	if hasWork(feed) && (c.term == nil || time.Until(c.term.until) < renewWithin) {
		// After an error, the term runs out unless a later round extends it.
		if until, err := lead(ctx, c.leases, c.application); err == nil && !until.IsZero() {
			if c.term == nil {
				c.term = newTerm(ctx, c, until)
				return true // The last deliverer's progress may have come in meanwhile.
			}
			c.term.extend(until)
		}
	}
	if c.term == nil {
		return false
	}
	c.term.follow(feed)
	behind = c.term.sort()
	if time.Since(c.term.recorded) >= recordInterval {
		c.record()
	}
	return behind
}

// record stores the progress that has been made. If that fails, the next call stores it instead.
func (c *courier) record() {
	feed := readFeed(c.leases, c.application)
	if progress := c.term.progress(feed.Subscriptions); len(progress) > 0 && feed.Epoch == c.epoch {
		_ = recordProgress(context.Background(), c.leases, c.application, progress) // The engine reports a failing store.
	}
	c.term.recorded = time.Now()
}

func (c *courier) endTerm() {
	if c.term != nil {
		c.term.end()
		c.record()
		c.term = nil
	}
}
