package client

import (
	"context"
	"sync"
)

// within returns a context that also ends with the session. The caller must release it.
func (s *Session) within(ctx context.Context) *callContext {
	return &callContext{Context: ctx, session: s.ctx}
}

// callContext ends with the caller's context, which it embeds, or with the session's. To merge
// the two costs more than the rest of a call in an array, so that is put off until it is needed.
type callContext struct {
	context.Context
	session context.Context

	// mu guards the rest, since a request can outlast the call that began it.
	mu       sync.Mutex
	merged   context.Context
	cancel   context.CancelCauseFunc
	stop     func() bool
	released bool
}

// merge returns a context that has already ended if c has.
func (c *callContext) merge() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.merged == nil {
		c.merged, c.cancel = context.WithCancelCause(c.Context)
		c.stop = context.AfterFunc(c.session, c.followSession)
	}
	// Whichever has ended may not yet have told the merged context.
	switch {
	case c.released:
		c.stop()
		c.cancel(nil)
	case c.Context.Err() != nil:
		c.cancel(context.Cause(c.Context))
	case c.session.Err() != nil:
		c.followSession()
	}
	return c.merged
}

func (c *callContext) followSession() { c.cancel(context.Cause(c.session)) }

func (c *callContext) Done() <-chan struct{} { return c.merge().Done() }

func (c *callContext) Value(key any) any { return c.merge().Value(key) }

func (c *callContext) Err() error {
	c.mu.Lock()
	released := c.released
	c.mu.Unlock()
	if !released && c.Context.Err() == nil && c.session.Err() == nil {
		return nil
	}
	return c.merge().Err()
}

func (c *callContext) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released = true; c.merged != nil {
		c.stop()
		c.cancel(nil)
	}
}

// endings returns channels of which one is closed when ctx ends, and merges nothing.
func endings(ctx context.Context) (caller, session <-chan struct{}) {
	if c, ok := ctx.(*callContext); ok {
		return c.Context.Done(), c.session.Done()
	}
	return ctx.Done(), nil
}
