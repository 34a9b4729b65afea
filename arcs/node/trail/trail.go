// Package trail remembers the latest requests on each seat at this node, so that an operator
// can see what keeps a seat. It is only in memory, and nothing is decided by it.
//
// Every holder's request is noted, so noting one takes no lock that other seats are likely to
// want, and allocates nothing once the seat has a trail. There is room for a fixed number of
// trails, and a seat that needs one takes over a trail that has been quiet for longer.
package trail

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

const (
	buckets         = 4096
	trailsPerBucket = 4
	// requestsKept is how many different requests a trail has, and streamsKept how many open streams.
	requestsKept = 8
	streamsKept  = 16
	maxTextBytes = 200
)

// Kind is a request's method and path, and how the gate took it.
type Kind struct {
	Method, Path string
	// Passive says that it did not keep the seat, and Page that a browser opened it as a page.
	Passive, Page bool
}

// kept returns a kind that shares no memory with its request, whose first line has the query too.
func (k Kind) kept() Kind {
	k.Method, k.Path = strings.Clone(k.Method), strings.Clone(k.Path)
	return k
}

func (k Kind) shortened() Kind {
	k.Method, k.Path = k.Method[:min(len(k.Method), maxTextBytes)], k.Path[:min(len(k.Path), maxTextBytes)]
	return k
}

// Repeats sums up the requests of one kind.
type Repeats struct {
	Kind
	Count       int
	First, Last time.Time
}

// Stream is a request that stays open.
type Stream struct {
	Kind
	// Socket tells a WebSocket from a streamed reply.
	Socket bool
	Opened time.Time
	heard  atomic.Int64
	// bucket's lock guards the list that has the stream.
	bucket *bucket
	trail  *trail
}

// Heard notes data on the stream that kept the seat. The stream may be nil.
func (s *Stream) Heard() {
	if s != nil {
		s.heard.Store(time.Now().UnixMilli())
	}
}

// LastHeard is zero if nothing on the stream has kept the seat.
func (s *Stream) LastHeard() (last time.Time) {
	if at := s.heard.Load(); at != 0 {
		last = time.UnixMilli(at)
	}
	return last
}

// Close takes the stream off its trail. The stream may be nil.
func (s *Stream) Close() {
	if s != nil {
		s.bucket.mu.Lock()
		defer s.bucket.mu.Unlock()
		s.trail.streams = slices.DeleteFunc(s.trail.streams, func(other *Stream) bool { return other == s })
	}
}

type trail struct {
	key      arcs.Key
	fence    uint64
	latest   time.Time
	requests [requestsKept]Repeats
	streams  []*Stream
}

type bucket struct {
	mu     sync.Mutex
	trails [trailsPerBucket]*trail
}

// trailOf returns a seat's trail. If there is none, it takes over the quietest, sparing those with open streams.
func (b *bucket) trailOf(key arcs.Key, fence uint64) *trail {
	var quietest *trail
	for i, t := range b.trails {
		if t == nil {
			quietest = new(trail)
			b.trails[i] = quietest
			break
		}
		if t.fence == fence && t.key == key {
			return t
		}
		if quietest == nil || len(t.streams) < len(quietest.streams) || len(t.streams) == len(quietest.streams) && t.latest.Before(quietest.latest) {
			quietest = t
		}
	}
	// The names may be slices of a large request too.
	key.User, key.Resource = strings.Clone(key.User), strings.Clone(key.Resource)
	*quietest = trail{key: key, fence: fence}
	return quietest
}

// Log has a node's trails. It is safe for concurrent use.
type Log struct {
	seed    maphash.Seed
	buckets [buckets]bucket
}

// NewLog returns one with no trails.
func NewLog() *Log { return &Log{seed: maphash.MakeSeed()} }

// lock goes by the fence, which is cheaper to hash than the names, and is nearly unique to a seat.
func (l *Log) lock(fence uint64) *bucket {
	b := &l.buckets[maphash.Comparable(l.seed, fence)%buckets]
	b.mu.Lock()
	return b
}

// Note adds a request to a seat's trail, in place of the kind that was seen longest ago if the trail is full.
func (l *Log) Note(key arcs.Key, fence uint64, kind Kind) {
	now, b := time.Now(), l.lock(fence)
	defer b.mu.Unlock()
	t := b.trailOf(key, fence)
	t.latest, kind = now, kind.shortened()
	oldest := &t.requests[0]
	for i := range t.requests {
		if r := &t.requests[i]; r.Kind == kind {
			r.Count, r.Last = r.Count+1, now
			return
		} else if r.Last.Before(oldest.Last) {
			oldest = r
		}
	}
	*oldest = Repeats{kind.kept(), 1, now, now}
}

// Open adds a stream to a seat's trail. It returns nil if the trail has no room for another.
func (l *Log) Open(key arcs.Key, fence uint64, kind Kind, socket bool) *Stream {
	b := l.lock(fence)
	defer b.mu.Unlock()
	t := b.trailOf(key, fence)
	if len(t.streams) == streamsKept {
		return nil
	}
	s := &Stream{Kind: kind.shortened().kept(), Socket: socket, Opened: time.Now(), bucket: b, trail: t}
	t.streams = append(t.streams, s)
	return s
}

// Read returns a seat's requests, the latest first, and its open streams.
func (l *Log) Read(key arcs.Key, fence uint64) (requests []Repeats, streams []*Stream) {
	b := l.lock(fence)
	defer b.mu.Unlock()
	for _, t := range b.trails {
		if t != nil && t.fence == fence && t.key == key {
			requests = slices.DeleteFunc(slices.Clone(t.requests[:]), func(r Repeats) bool { return r.Count == 0 })
			streams = slices.Clone(t.streams)
		}
	}
	slices.SortFunc(requests, func(x, y Repeats) int { return y.Last.Compare(x.Last) })
	return requests, streams
}
