package client

import (
	"context"
	"sync"
)

// cancelledCalls keeps a session's calls about one resource in order. A call that shares a
// request is still delivered after its caller has cancelled it. If the next call overtook
// it, an older state could replace a newer one, or a grant could come after the look for it.
type cancelledCalls struct {
	// byResource maps a name to a channel, which is closed once its cancelled calls are over.
	byResource sync.Map
}

// add notes a cancelled call, which is over when done is closed.
func (c *cancelledCalls) add(resource string, done <-chan struct{}) {
	if resource == "" {
		return
	}
	over := make(chan struct{})
	earlier, _ := c.byResource.Swap(resource, over)
	go func() {
		<-done
		if earlier, ok := earlier.(chan struct{}); ok {
			<-earlier
		}
		c.byResource.CompareAndDelete(resource, over)
		close(over)
	}()
}

// await returns once no cancelled call about the resource is under way, or ctx has ended.
func (c *cancelledCalls) await(ctx context.Context, resource string) {
	latest, _ := c.byResource.Load(resource)
	if over, ok := latest.(chan struct{}); ok {
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
}
