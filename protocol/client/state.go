package client

import (
	"context"
	"errors"
	"fmt"
)

// Saved is what a resource's holders have stored. An empty field is absent.
type Saved struct {
	State, LastSavepoint string
}

// Save stores the resource's state for whoever holds it next, and under the
// savepoint's name too unless that is empty. It gives ErrLost or ErrShared, and
// changes nothing, unless this grant is the resource's only one. State is text that
// is not empty, so encode binary data.
func (l *Lease) Save(ctx context.Context, state, savepoint string) error {
	_, err := l.asHolder(ctx, call{Method: "Save", State: state, Savepoint: savepoint})
	return err
}

// Load returns the state of a savepoint, or with an empty name, the current one.
// It is refused as Save is.
func (l *Lease) Load(ctx context.Context, savepoint string) (Saved, error) {
	r, err := l.asHolder(ctx, call{Method: "Load", Savepoint: savepoint})
	if err != nil {
		return Saved{}, err
	}
	return r.More.Saved, nil
}

// asHolder goes ahead after ErrUnconfirmed, so that work can be saved as it stops.
// The fence makes that safe.
func (l *Lease) asHolder(ctx context.Context, c call) (*result, error) {
	if err := l.Err(); errors.Is(err, ErrReleased) || errors.Is(err, ErrLost) {
		return nil, err
	}
	c.ResourceID, c.Fence = l.resource, l.Fence
	r, _, err := l.session.retry(ctx, c)
	if err != nil {
		return nil, err
	}
	if r.Success == done {
		return r, nil
	}
	defer l.session.endedBy(r)
	if err = l.whyRefused(ctx, r); errors.Is(err, ErrLost) {
		l.cancel(err)
	}
	return nil, err
}

// whyRefused tells a grant that is gone from one that is not the only one.
func (l *Lease) whyRefused(ctx context.Context, refusal *result) error {
	if refusal.Success < refused {
		return l.session.lost()
	}
	r, _, err := l.session.retry(ctx, l.checkIn())
	if err != nil {
		return err
	}
	if r.Success == done {
		return fmt.Errorf("%w: %q", ErrShared, l.resource)
	}
	return l.lost()
}
