package delivery

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
)

const (
	firstRetry, longestRetry = 250 * time.Millisecond, 30 * time.Second
	maxErrorBytes            = 200
)

var errUndeclared = errors.New("the node that delivers does not have this webhook in its config")

// wake has a goroutine empty the mailbox. The term's lock is held.
func (t *term) wake(box *mailbox) {
	if !box.busy && !box.empty() {
		box.busy = true
		go t.drain(box)
	}
}

func (t *term) drain(box *mailbox) {
	for {
		parcel, found := t.take(box)
		if !found || t.insist(box, parcel) != nil {
			return
		}
		t.mu.Lock()
		box.sending, box.failure = span{}, ""
		t.mu.Unlock()
	}
}

func (t *term) take(box *mailbox) (parcel Parcel, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	application := t.courier.application
	switch {
	case box.empty() || box.ctx.Err() != nil:
		box.busy = false
		return parcel, false
	case box.missed.first > 0:
		box.sending, box.missed = box.missed, span{}
		parcel.Missed = new(filter.NewMissed(application, box.sending.first, box.sending.last))
		parcel.Missed.Subscription = box.id
	default:
		id := box.queue.pop()
		box.sending = span{id, id}
		attributes := filter.Attributes{Application: application, Event: t.event(box, id)}
		parcel.Event = new(attributes.Message())
		parcel.Event.Subscription = box.id
	}
	return parcel, true
}

func (t *term) event(box *mailbox, id uint64) *events.Event {
	if box.addressed {
		return &box.owed.After(id - 1)[0]
	}
	return &t.journal[id-t.gone-1]
}

// insist sends a parcel until it is accepted or the mailbox is closed.
func (t *term) insist(box *mailbox, parcel Parcel) error {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = firstRetry, longestRetry
	reported := false
	_, err := backoff.Retry(box.ctx,
		func() (struct{}, error) { return struct{}{}, t.courier.send(box, parcel) },
		backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, _ time.Duration) {
			t.mu.Lock()
			box.failure = brief(err)
			t.mu.Unlock()
			if !reported {
				reported = true
				t.courier.settings.Load().Failed(box.id, err)
			}
		}))
	return err
}

// send makes one attempt, by the config that is live now.
func (c *courier) send(box *mailbox, parcel Parcel) error {
	live := c.settings.Load()
	if !box.declared {
		address, err := live.Judge(box.callback)
		if err != nil {
			return err
		}
		return c.poster.post(box.ctx, address, live.Signer, parcel)
	}
	i := slices.IndexFunc(live.Webhooks, func(w Webhook) bool { return w.ID == box.id })
	switch {
	case i < 0:
		return errUndeclared
	case live.Webhooks[i].Handle != nil:
		return live.Webhooks[i].Handle(parcel)
	case live.Webhooks[i].Body != nil:
		return c.poster.postUnsigned(box.ctx, live.Webhooks[i], parcel)
	}
	return c.poster.post(box.ctx, live.Webhooks[i].URL, live.Signer, parcel)
}

// brief makes an error fit to store.
func brief(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "")
}
