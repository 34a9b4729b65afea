package arcs

import (
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/alerts"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/ledger"
	"github.com/caddy-arcs/caddy-arcs/arcs/losses"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// Part is one piece of a snapshot, of under a megabyte. The tags here and below are its stored form.
type Part struct {
	// Time and FenceFloor are in the first part, which has nothing else.
	Time       clock.Time `cbor:"1,keyasint,omitempty"`
	FenceFloor uint64     `cbor:"13,keyasint,omitempty"`
	// Application starts an application. All records belong to it until the next one starts.
	Application *storedApplication `cbor:"2,keyasint,omitempty"`
	rules.Stored
	Series   []usage.Series     `cbor:"8,keyasint,omitempty"`
	Episodes []usage.Episode    `cbor:"9,keyasint,omitempty"`
	Feed     events.Stored      `cbor:"10,keyasint,omitzero"`
	Requests []messages.Request `cbor:"11,keyasint,omitempty"`
	Work     []work.Item        `cbor:"12,keyasint,omitempty"`
	Losses   []losses.Loss      `cbor:"33,keyasint,omitempty"`
	Edits    edits.Stored       `cbor:"28,keyasint,omitzero"`

	Controls []controls.Control `cbor:"40,keyasint,omitempty"`
	Ledger   ledger.Stored      `cbor:"41,keyasint,omitzero"`
	Alerts   *alerts.Watch      `cbor:"42,keyasint,omitempty"`
}

type storedApplication struct {
	Name string `cbor:"1,keyasint"`
	rules.Counters
	Usage       usage.Clock `cbor:"5,keyasint,omitzero"`
	LastRequest uint64      `cbor:"6,keyasint,omitempty"`
	Secret      string      `cbor:"24,keyasint,omitempty"`
}

const (
	// partBytes is the size at which a part is full.
	partBytes = 256 << 10
	// recordBytes and rowBytes are more than a record, apart from its text, and a row of usage take when stored.
	recordBytes = 160
	rowBytes    = 66
)

// Snapshot returns the state as it is now. Any goroutine may read it later. Each part is
// valid only until the next.
func (s *State) Snapshot() iter.Seq[*Part] {
	first := Part{Time: s.now.Time, FenceFloor: s.now.FenceFloor}
	applications := make([]frozenApplication, len(s.applications))
	for i, a := range s.applications {
		applications[i] = a.freeze()
	}
	return func(yield func(*Part) bool) {
		if !yield(new(first)) {
			return
		}
		for i := range applications {
			if !applications[i].write(yield) {
				return
			}
		}
	}
}

type frozenApplication struct {
	header    storedApplication
	oversight frozenOversight
	leases    rules.Frozen
	history   usage.Frozen
	edits     edits.Frozen
	feed      events.Stored
	requests  iter.Seq2[uint64, messages.Request]
	work      iter.Seq[work.Item]
	losses    iter.Seq2[paged.Ref, *losses.Loss]
}

func (a *application) freeze() frozenApplication {
	leases, history := a.leases.Freeze(), a.meter.History.Freeze()
	header := storedApplication{a.name, leases.Counters, history.Clock, a.mail.Box.LastID(), a.secret}
	return frozenApplication{header, a.freezeOversight(), leases, history, a.edits.Freeze(), a.feed.Freeze(), a.mail.Box.Freeze(), a.work.Ledger.Freeze(), a.losses.Freeze()}
}

// write and the methods below report whether the reader wants more.
func (a *frozenApplication) write(yield func(*Part) bool) bool {
	w := partWriter{part: Part{Application: &a.header}, yield: yield}
	return a.leases.Store(&w.part.Stored, w.added) && w.writeUsage(&a.history) && a.feed.CopyTo(&w.part.Feed, w.added) &&
		w.writeRequests(a.requests) && w.writeWork(a.work) && w.writeLosses(a.losses) && a.edits.CopyTo(&w.part.Edits, w.added) && a.oversight.write(&w) && w.flush()
}

// partWriter cuts one application into parts.
type partWriter struct {
	part  Part
	bytes int
	yield func(*Part) bool
}

func (w *partWriter) writeUsage(history *usage.Frozen) bool {
	for _, s := range history.Series {
		// Two more rows are still open.
		if w.part.Series = append(w.part.Series, s); !w.added(rowBytes*(len(s.Fine)+len(s.Hours)+2) + len(s.Gate) + len(s.Resource)) {
			return false
		}
	}
	for _, e := range history.Episodes() {
		if w.part.Episodes = append(w.part.Episodes, *e); !w.added(len(e.User) + len(e.Resource)) {
			return false
		}
	}
	return true
}

func (w *partWriter) writeRequests(requests iter.Seq2[uint64, messages.Request]) bool {
	for _, r := range requests {
		if w.part.Requests = append(w.part.Requests, r); !w.added(len(r.From) + len(r.To) + len(r.Text)) {
			return false
		}
	}
	return true
}

func (w *partWriter) writeWork(items iter.Seq[work.Item]) bool {
	for item := range items {
		if w.part.Work = append(w.part.Work, item); !w.added(item.Bytes()) {
			return false
		}
	}
	return true
}

func (w *partWriter) writeLosses(all iter.Seq2[paged.Ref, *losses.Loss]) bool {
	for _, loss := range all {
		if w.part.Losses = append(w.part.Losses, *loss); !w.added(len(loss.User) + len(loss.Resource)) {
			return false
		}
	}
	return true
}

// added counts one more record, and sends the part off once it is full.
func (w *partWriter) added(textBytes int) bool {
	w.bytes += recordBytes + textBytes
	return w.bytes < partBytes || w.flush()
}

func (w *partWriter) flush() bool {
	more := w.yield(&w.part)
	// The longest lists are used again, so that a snapshot of millions makes little garbage.
	w.part = Part{Stored: rules.Stored{Users: w.part.Users[:0], Resources: w.part.Resources[:0], Leases: w.part.Leases[:0], Places: w.part.Places[:0]}}
	w.bytes = 0
	return more
}
