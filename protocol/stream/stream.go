// Package stream serves an application's events as server-sent events.
package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

const (
	// MaxOpen bounds the streams of one process.
	MaxOpen = 1000

	keepAlive = 15 * time.Second
	// stallLimit is longer than keepAlive, since HTTP/2 enforces it between writes too.
	stallLimit = pace.Patience
	// gather lets the events of a busy engine share a write.
	gather     = 20 * time.Millisecond
	writeBytes = 32 << 10
)

var (
	open atomic.Int64
	// Costly filters take turns only with each other.
	plainPacer, costlyPacer filter.Pacer
)

// Serve answers GET /<ApplicationID>/events, until the client leaves or until ends.
// The caller has checked the method.
//
//nolint:revive // until is not the request's context, but a second reason to end.
func Serve(w http.ResponseWriter, r *http.Request, leases *node.Node, application string, until context.Context) {
	wanted, err := filterOf(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	defer open.Add(-1)
	if open.Add(1) > MaxOpen {
		unavailable(w, fmt.Sprintf("%d event streams are open, which is the limit", MaxOpen))
		return
	}
	// The client may have its last ID from a node that is ahead of this one.
	if err := leases.Sync(); err != nil {
		unavailable(w, err.Error())
		return
	}
	s := stream{w: w, control: http.NewResponseController(w), leases: leases, application: application, wanted: wanted}
	s.begin(strings.TrimSpace(r.Header.Get("Last-Event-ID")))

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	interrupted := make(chan struct{})
	stop := context.AfterFunc(until, func() {
		defer close(interrupted)
		cancel()
		_ = s.control.SetWriteDeadline(time.Now().Add(time.Second)) // Frees a stalled write, where the writer can.
	})
	defer func() {
		if !stop() {
			<-interrupted
		}
	}()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store, no-transform")
	s.run(ctx)
}

func filterOf(r *http.Request) (*filter.Filter, error) {
	// A query that is dropped for being malformed would match everything.
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query is malformed: %w", err)
	}
	text := ""
	for name, values := range query {
		if !strings.EqualFold(name, "filter") || len(values) > 1 || len(query) > 1 {
			return nil, fmt.Errorf("unexpected parameter %.100q: give one filter, percent-encoded, with && as %%26%%26", name)
		}
		text = values[0]
	}
	return filter.Compile(text)
}

func unavailable(w http.ResponseWriter, why string) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, why, http.StatusServiceUnavailable)
}

type stream struct {
	w           http.ResponseWriter
	control     *http.ResponseController
	leases      *node.Node
	application string
	wanted      *filter.Filter
	// cursor is the last event that was looked at.
	cursor uint64
	unsent bytes.Buffer
}

// begin tells the client where it is, so that it can resume before any event has come.
func (s *stream) begin(lastEventID string) {
	page, _ := s.leases.Events(s.application, 0)
	id, err := strconv.ParseUint(lastEventID, 10, 64)
	switch {
	case lastEventID == "":
		s.cursor = page.LastID
	case err != nil || id > page.LastID:
		s.reset(page.LastID)
	default:
		s.cursor = id
	}
	s.mark()
}

func (s *stream) mark() { fmt.Fprintf(&s.unsent, ": keep-alive\nid: %d\n\n", s.cursor) }

func (s *stream) reset(lastID uint64) {
	s.cursor = lastID
	fmt.Fprintf(&s.unsent, "event: reset\nid: %d\ndata: {\"type\":\"reset\",\"last\":%[1]d}\n\n", lastID)
}

func (s *stream) run(ctx context.Context) {
	ticker := time.NewTicker(keepAlive)
	defer ticker.Stop()
	for s.flush(ctx) == nil {
		more, behind, err := s.read()
		if err != nil || s.flush(ctx) != nil {
			return
		}
		if behind {
			more = ready
		} else {
			time.Sleep(gather)
		}
		select {
		case <-more:
		case <-ticker.C:
			s.mark()
		case <-ctx.Done():
		}
	}
}

// ready is a channel that never keeps anyone waiting.
var ready = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// read buffers one turn's events. It keeps no page, which a stalled reader would pin.
func (s *stream) read() (more <-chan struct{}, behind bool, err error) {
	var page events.Page
	page, more = s.leases.Events(s.application, s.cursor)
	if page.LastID < s.cursor {
		s.reset(page.LastID)
	}
	if page.Missed > 0 {
		notice := filter.NewMissed(s.application, s.cursor+1, s.cursor+page.Missed)
		s.cursor = notice.Last
		fmt.Fprintf(&s.unsent, "event: missed\nid: %d\ndata: ", s.cursor)
		err = json.NewEncoder(&s.unsent).Encode(notice)
		s.unsent.WriteByte('\n')
	}
	rest, pacer := page.Events, &plainPacer
	if s.wanted.Costly() {
		pacer = &costlyPacer
	}
	if err == nil && len(rest) > 0 {
		pacer.Turn(func() bool {
			err = s.offer(&rest[0])
			rest = rest[1:]
			return err == nil && len(rest) > 0 && s.unsent.Len() < writeBytes
		})
	}
	return more, len(rest) > 0, err
}

func (s *stream) offer(event *events.Event) error {
	s.cursor = event.ID
	attributes := &filter.Attributes{Application: s.application, Event: event}
	if !s.wanted.Match(attributes) {
		return nil
	}
	data, err := json.Marshal(attributes.Message())
	if err == nil {
		fmt.Fprintf(&s.unsent, "id: %d\ndata: %s\n\n", event.ID, data)
	}
	return err
}

func (s *stream) flush(ctx context.Context) error {
	if s.unsent.Len() == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	_ = s.control.SetWriteDeadline(time.Now().Add(stallLimit)) // Not every writer has deadlines.
	// An interruption may have come just before, and its deadline is now undone.
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, err := s.unsent.WriteTo(s.w); err != nil {
		return err
	}
	return s.control.Flush()
}
