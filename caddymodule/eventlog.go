package caddymodule

import (
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

const (
	// linesPerSecond caps each topic.
	linesPerSecond = 1000
	// flushTimeout is how long a blocked log may delay Caddy's exit.
	flushTimeout = 2 * time.Second
)

// topic is one kind of log line.
type topic int

const (
	granted topic = iota
	evicted
	released
	sessionEvicted
	storeFailed
	storeRecovered
	snapshotFailed
	topicCount
)

var topics = [topicCount]struct {
	level   zapcore.Level
	message string
}{
	granted:        {zap.InfoLevel, "granted"},
	evicted:        {zap.InfoLevel, "evicted"},
	released:       {zap.DebugLevel, "released"},
	sessionEvicted: {zap.InfoLevel, "session evicted"},
	storeFailed:    {zap.ErrorLevel, "store failed"},
	storeRecovered: {zap.InfoLevel, "store recovered"},
	snapshotFailed: {zap.ErrorLevel, "snapshot failed"},
}

// line is about a change if it has an event, and otherwise about the store.
type line struct {
	topic topic
	event arcs.Event
	err   error
}

// eventLog writes a node's changes and faults from a goroutine of its own,
// so that no log can hold up a commit.
type eventLog struct {
	location string
	// queue has room for every topic's cap, so a flood of one crowds out no other.
	queue   chan line
	quotas  [topicCount]host.LineQuota
	closing chan struct{}
	flushed chan struct{}

	logger atomic.Pointer[zap.Logger]
}

func newEventLog(logger *zap.Logger, location string) *eventLog {
	l := &eventLog{
		location: location,
		queue:    make(chan line, linesPerSecond*topicCount),
		closing:  make(chan struct{}),
		flushed:  make(chan struct{}),
	}
	l.logger.Store(logger)
	go l.run()
	return l
}

// use switches to the logger of a config that has taken effect.
func (l *eventLog) use(logger *zap.Logger) { l.logger.Store(logger) }

// Changed implements node.Observer.
func (l *eventLog) Changed(events []arcs.Event) {
	for _, event := range events {
		switch {
		case event.Type == rules.Bound:
			l.offer(line{topic: granted, event: event})
		case event.Type == rules.Evicted:
			l.offer(line{topic: evicted, event: event})
		case event.Type == rules.Released:
			l.offer(line{topic: released, event: event})
		case event.Type == rules.Ended && (event.Reason == rules.ReasonIdle || event.Reason == rules.ReasonLimit):
			l.offer(line{topic: sessionEvicted, event: event})
		}
	}
}

// StoreFailed implements node.Observer.
func (l *eventLog) StoreFailed(err error) { l.offer(line{topic: storeFailed, err: err}) }

// StoreRecovered implements node.Observer.
func (l *eventLog) StoreRecovered() { l.offer(line{topic: storeRecovered}) }

// SnapshotFailed implements node.Observer.
func (l *eventLog) SnapshotFailed(err error) { l.offer(line{topic: snapshotFailed, err: err}) }

func (l *eventLog) offer(next line) {
	quota := &l.quotas[next.topic]
	if allowed, _ := quota.Take(linesPerSecond); allowed {
		select {
		case l.queue <- next:
		default:
			quota.LeaveOut()
		}
	}
}

func (l *eventLog) run() {
	defer close(l.flushed)
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for {
		select {
		case next := <-l.queue:
			l.write(next)
		case <-second.C:
			l.flush()
		case <-l.closing:
			l.flush()
			return
		}
	}
}

// flush empties the queue before it renews the caps, so a slow log loses the
// surplus of a flood instead of falling ever further behind.
func (l *eventLog) flush() {
	for len(l.queue) > 0 {
		l.write(<-l.queue)
	}
	for i, topic := range topics {
		l.quotas[i].Renew(l.logger.Load(), topic.level, topic.message)
	}
}

func (l *eventLog) write(next line) {
	topic := topics[next.topic]
	entry := l.logger.Load().Check(topic.level, topic.message)
	if entry == nil {
		return
	}
	event := next.event
	if event.Type == "" {
		entry.Write(zap.String("store", l.location), zap.Error(next.err))
		return
	}
	fields := []zap.Field{zap.String("application", event.Application), zap.String("user", event.User)}
	if event.Resource != "" {
		fields = append(fields, zap.String("resource", event.Resource), zap.Int("seat", event.Seat), zap.Uint64("fence", event.Fence))
	}
	if event.Count != 0 {
		fields = append(fields, zap.Int32("count", event.Count))
	}
	if event.Reason != "" {
		fields = append(fields, zap.String("reason", string(event.Reason)))
	}
	entry.Write(fields...)
}

// close writes the lines that are queued, unless the log is blocked.
func (l *eventLog) close() {
	close(l.closing)
	select {
	case <-l.flushed:
	case <-time.After(flushTimeout):
	}
}
