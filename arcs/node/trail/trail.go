// Package trail remembers the latest requests on each seat at this node, so that an operator
// can see what keeps a seat. It is only in memory, and nothing is decided by it.
//
// Every holder's request is noted, so noting one takes no lock that other seats are likely to
// want, and allocates nothing if it is like an earlier one. There is room for a fixed number of
// trails, and a seat that needs one takes over a trail that has been quiet for longer.
package trail

import (
	"cmp"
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
	latest   time.Time
	requests []Repeats
	streams  []*Stream
}

// seatID is a hash of a seat's names and fence. Comparing the names themselves would take
// several reads from distant memory for each request.
type seatID uint64

type bucket struct {
	mu     sync.Mutex
	seats  [trailsPerBucket]seatID
	trails [trailsPerBucket]*trail
}

// find returns a seat's trail, or nil.
func (b *bucket) find(seat seatID) *trail {
	if i := slices.Index(b.seats[:], seat); i >= 0 {
		return b.trails[i]
	}
	return nil
}

// trailOf returns a seat's trail. If there is none, it takes over the quietest, sparing those with open streams.
func (b *bucket) trailOf(seat seatID) *trail {
	if t := b.find(seat); t != nil {
		return t
	}
	i := slices.Index(b.trails[:], nil)
	if i >= 0 {
		b.trails[i] = new(trail)
	} else {
		i = slices.Index(b.trails[:], slices.MinFunc(b.trails[:], func(x, y *trail) int {
			return cmp.Or(len(x.streams)-len(y.streams), x.latest.Compare(y.latest))
		}))
	}
	b.seats[i], *b.trails[i] = seat, trail{requests: b.trails[i].requests[:0]}
	return b.trails[i]
}

// Log has a node's trails. It is safe for concurrent use.
type Log struct {
	seed    maphash.Seed
	buckets [buckets]bucket
}

// NewLog returns one with no trails.
func NewLog() *Log { return &Log{seed: maphash.MakeSeed()} }

func (l *Log) lock(key arcs.Key, fence uint64) (*bucket, seatID) {
	seat := seatID(maphash.Comparable(l.seed, key) + fence)
	b := &l.buckets[seat%buckets]
	b.mu.Lock()
	return b, seat
}

// Note adds a request to a seat's trail, in place of the kind that was seen longest ago if the trail is full.
func (l *Log) Note(key arcs.Key, fence uint64, kind Kind) {
	now := time.Now()
	b, seat := l.lock(key, fence)
	defer b.mu.Unlock()
	t := b.trailOf(seat)
	t.latest, kind = now, kind.shortened()
	oldest := 0
	for i := range t.requests {
		if r := &t.requests[i]; r.Kind == kind {
			r.Count, r.Last = r.Count+1, now
			return
		} else if r.Last.Before(t.requests[oldest].Last) {
			oldest = i
		}
	}
	if first := (Repeats{kind.kept(), 1, now, now}); len(t.requests) < requestsKept {
		t.requests = append(t.requests, first)
	} else {
		t.requests[oldest] = first
	}
}

// Open adds a stream to a seat's trail. It returns nil if the trail has no room for another.
func (l *Log) Open(key arcs.Key, fence uint64, kind Kind, socket bool) *Stream {
	b, seat := l.lock(key, fence)
	defer b.mu.Unlock()
	t := b.trailOf(seat)
	if len(t.streams) == streamsKept {
		return nil
	}
	s := &Stream{Kind: kind.shortened().kept(), Socket: socket, Opened: time.Now(), bucket: b, trail: t}
	t.streams = append(t.streams, s)
	return s
}

// Read returns a seat's requests, the latest first, and its open streams.
func (l *Log) Read(key arcs.Key, fence uint64) (requests []Repeats, streams []*Stream) {
	b, seat := l.lock(key, fence)
	defer b.mu.Unlock()
	if t := b.find(seat); t != nil {
		requests, streams = slices.Clone(t.requests), slices.Clone(t.streams)
	}
	slices.SortFunc(requests, func(x, y Repeats) int { return y.Last.Compare(x.Last) })
	return requests, streams
}
