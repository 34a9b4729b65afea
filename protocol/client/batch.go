package client

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// A larger call goes alone, so that nobody waits while another's data is sent.
	largestSharedCall = 4 << 10
	// An array takes no more calls once it has reached either of these.
	fullArrayCalls = 256
	fullArrayBytes = 64 << 10
)

// batcher gathers the calls that are ready at the same moment into one array.
//
// The first caller leads the batch. It lets the goroutines that can already run go ahead of
// it, and then sends whatever has gathered. It waits for no timer and no other request.
type batcher struct {
	to *endpoint
	// callers counts those who are making a call, whether in an array or alone.
	callers atomic.Int32
	// answered is the latest batch to have had its reply.
	answered atomic.Pointer[batch]

	mu sync.Mutex
	// open is the batch that a call would join, if there is one.
	open *batch
}

// batch is the calls of one request.
type batch struct {
	body  []byte
	calls int
	// inside has the callers who have not yet returned from their wait.
	inside sync.WaitGroup
	// waiting counts those who still want the reply. The last to give up cancels the request.
	waiting atomic.Int32
	ctx     context.Context
	cancel  context.CancelFunc

	// done is closed once results or err is set.
	done    chan struct{}
	results []result
	err     error
}

// join adds an encoded call to a batch. It returns nil if the call should go alone. Otherwise
// the batch is sent without the caller's help, and the caller must end its wait with inside.Done.
func (b *batcher) join(encoded []byte) (joined *batch, index int) {
	if b.callers.Load() == 1 {
		return nil, 0
	}
	if joined, index = b.add(encoded); index > 0 {
		return joined, index
	}
	// A reply wakes all its callers at once, and many of them will have another call ready.
	if previous := b.answered.Load(); previous != nil {
		previous.inside.Wait()
	}
	runtime.Gosched()
	if b.seal(joined); joined.calls == 1 {
		joined.cancel()
		return nil, 0
	}
	go b.send(joined)
	return joined, 0
}

func (b *batcher) add(encoded []byte) (joined *batch, index int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	separator := byte(',')
	if b.open == nil {
		b.open, separator = &batch{done: make(chan struct{})}, '['
		b.open.ctx, b.open.cancel = context.WithCancel(context.Background())
		b.open.body = make([]byte, 0, min(int(b.callers.Load())*(len(encoded)+8), fullArrayBytes))
	}
	joined = b.open
	joined.body = append(append(joined.body, separator), encoded...)
	joined.inside.Add(1)
	joined.waiting.Add(1)
	if joined.calls++; joined.calls == fullArrayCalls || len(joined.body) >= fullArrayBytes {
		b.open = nil
	}
	return joined, joined.calls - 1
}

func (b *batcher) seal(gathered *batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open == gathered {
		b.open = nil
	}
}

func (b *batcher) send(sealed *batch) {
	defer sealed.cancel()
	sealed.results, sealed.err = b.to.post(sealed.ctx, append(sealed.body, ']'), sealed.calls, 0)
	b.answered.Store(sealed)
	close(sealed.done)
}

// giveUp is for a caller who no longer wants the reply.
func (b *batch) giveUp() {
	if b.waiting.Add(-1) == 0 {
		b.cancel()
	}
}
