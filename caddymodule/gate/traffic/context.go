package traffic

import (
	"context"
	"sync"
	"sync/atomic"
)

// lazyContext is context.WithCancel, put off until someone waits for it or
// cancels it, because it allocates and many handlers never do either. It is
// released with its parent, at the end of the request.
type lazyContext struct {
	context.Context

	once        sync.Once
	made        atomic.Bool
	child       context.Context
	cancelChild context.CancelFunc
}

func (c *lazyContext) makeChild() {
	c.child, c.cancelChild = context.WithCancel(c.Context)
	c.made.Store(true)
}

func (c *lazyContext) current() context.Context {
	if c.made.Load() {
		return c.child
	}
	return c.Context
}

func (c *lazyContext) cancel() {
	c.once.Do(c.makeChild)
	c.cancelChild()
}

func (c *lazyContext) Done() <-chan struct{} {
	c.once.Do(c.makeChild)
	return c.child.Done()
}

func (c *lazyContext) Err() error { return c.current().Err() }

// Value goes through the child, which is how contexts derived from this one find
// it and follow it without a goroutine.
func (c *lazyContext) Value(key any) any { return c.current().Value(key) }
