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

	merging sync.Once
	merged  context.Context
	cancel  context.CancelCauseFunc
	stop    func() bool
}

func (c *callContext) merge() context.Context {
	c.merging.Do(func() {
		c.merged, c.cancel = context.WithCancelCause(c.Context)
		c.stop = context.AfterFunc(c.session, c.followSession)
	})
	return c.merged
}

func (c *callContext) followSession() { c.cancel(context.Cause(c.session)) }

func (c *callContext) Done() <-chan struct{} { return c.merge().Done() }

func (c *callContext) Value(key any) any { return c.merge().Value(key) }

func (c *callContext) Err() error {
	if c.Context.Err() == nil && c.session.Err() == nil {
		return nil
	}
	// Whichever has ended may not yet have told the merged context.
	if c.merge(); c.Context.Err() != nil {
		c.cancel(context.Cause(c.Context))
	} else {
		c.followSession()
	}
	return c.merged.Err()
}

func (c *callContext) release() {
	if c.stop != nil {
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
