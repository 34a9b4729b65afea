package remote

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	relistenDelay = 250 * time.Millisecond
	pollInterval  = time.Second
)

// Watch also asks for the log's end, since listening can fail in silence: a
// connection may hang, and a pooler loses notifications.
func (l *log) Watch(ctx context.Context, heard func(uint64, []byte)) {
	var mu sync.Mutex
	var latest atomic.Uint64
	tell := func(index uint64, batch []byte, announced bool) {
		mu.Lock()
		defer mu.Unlock()
		if announced || index == 0 || index > latest.Load() {
			latest.Store(index)
			l.seen.note(index, batch)
			heard(index, batch)
		}
	}

	var listening sync.WaitGroup
	defer listening.Wait()
	listening.Go(func() {
		for again := true; again; again = sleep(ctx, relistenDelay) {
			l.server.Listen(ctx, func(index uint64, batch []byte) { tell(index, batch, true) })
		}
	})

	for sleep(ctx, pollInterval) {
		// A batch that was heard of before we asked must be in the answer.
		known := latest.Load()
		page, _, err := l.extent(ctx)
		switch {
		case err != nil:
		case page.Last < known:
			tell(0, nil, false)
		case page.Last > known:
			tell(page.Last, nil, false)
		}
	}
}

// sleep reports whether ctx lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
