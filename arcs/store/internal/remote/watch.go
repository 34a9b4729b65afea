package remote

import (
	"context"
	"sync"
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
	var latest uint64
	tell := func(index uint64, batch []byte, announced bool) {
		mu.Lock()
		defer mu.Unlock()
		if announced || index == 0 || index > latest {
			latest = index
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

	for last := uint64(0); sleep(ctx, pollInterval); {
		page, _, err := l.extent(ctx)
		switch {
		case err != nil:
			continue
		case page.Last < last:
			tell(0, nil, false)
		case page.Last > last:
			tell(page.Last, nil, false)
		}
		last = page.Last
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
