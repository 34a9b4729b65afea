package edits

import (
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Stored is the share of one snapshot part. The tags are its stored form.
type Stored struct {
	Openings  []Opening `cbor:"1,keyasint,omitempty"`
	Histories []History `cbor:"2,keyasint,omitempty"`
}

// Frozen is the records at one instant. Any goroutine may read it.
type Frozen struct {
	openings  iter.Seq2[string, Opening]
	histories iter.Seq2[string, History]
}

// Freeze returns the records as they are now.
func (r *Records) Freeze() Frozen {
	return Frozen{r.openings.byName.Copy().Scan, r.histories.byName.Copy().Scan}
}

// CopyTo appends each record to the part, and then calls added, which may empty the part. It stops if added returns false.
func (f Frozen) CopyTo(part *Stored, added func(textBytes int) bool) bool {
	for _, o := range f.openings {
		if part.Openings = append(part.Openings, o); !added(o.textBytes()) {
			return false
		}
	}
	for _, h := range f.histories {
		if part.Histories = append(part.Histories, h); !added(h.textBytes()) {
			return false
		}
	}
	return true
}

// Restore adds the records of one part.
func (r *Records) Restore(part *Stored) {
	for _, o := range part.Openings {
		r.openings.put(o)
	}
	for _, h := range part.Histories {
		r.histories.put(h)
	}
}

// Reader is the part of Records that changes nothing.
type Reader interface {
	Version(resource string, now clock.Time) uint64
	Seen(user, resource string) (version uint64, opened bool)
	IsNews(user, resource string, args *Args, now clock.Time) bool
	Conflict(user, resource string, args *Args) (latest Save, stale bool)
}
