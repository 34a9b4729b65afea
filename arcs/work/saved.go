package work

import (
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
)

// Saved is one resource's state. Any goroutine may read it, and none may change
// it. The tags here and below are its stored form.
type Saved struct {
	Resource string `cbor:"1,keyasint"`
	// Points are in the order in which they were saved.
	Points []Point `cbor:"2,keyasint"`
	// Saver is the fence of the holder who may still undo its saves, or 0.
	Saver uint64 `cbor:"3,keyasint,omitempty"`
}

// Point is a savepoint, or with no name, the current state.
type Point struct {
	Name  string `cbor:"1,keyasint,omitempty"`
	State string `cbor:"2,keyasint"`
	// Time is in Unix milliseconds.
	Time int64 `cbor:"3,keyasint,omitempty"`
	// Added marks a point that the Saver made. Replaced marks an earlier one that the Saver has saved
	// over, which is kept only so that it can be brought back by an undo.
	Added    bool `cbor:"4,keyasint,omitempty"`
	Replaced bool `cbor:"5,keyasint,omitempty"`
}

// Find returns a savepoint, or with no name, the current state. If there is none, its State is empty.
func (s *Saved) Find(name string) Point {
	if i := s.index(name); i >= 0 {
		return s.Points[i]
	}
	return Point{}
}

func (s *Saved) index(name string) int {
	return slices.IndexFunc(s.Points, func(p Point) bool { return p.Name == name && !p.Replaced })
}

// Savepoints returns them oldest first.
func (s *Saved) Savepoints() []Point {
	return s.without(func(p Point) bool { return p.Name == "" || p.Replaced })
}

// LastSavepoint names the latest, if there is one.
func (s *Saved) LastSavepoint() string {
	for _, p := range slices.Backward(s.Points) {
		if p.Name != "" && !p.Replaced {
			return p.Name
		}
	}
	return ""
}

// Bytes is what the resource counts for in its application's total.
func (s *Saved) Bytes() (bytes int) {
	for _, p := range s.Points {
		bytes += len(p.Name) + len(p.State)
	}
	if bytes > 0 {
		bytes += len(s.Resource)
	}
	return bytes
}

func (s *Saved) without(drop func(Point) bool) []Point {
	return slices.DeleteFunc(slices.Clone(s.Points), drop)
}

// settled returns a copy in which the Saver's changes are either final or undone.
func (s *Saved) settled(keep bool) *Saved {
	points := s.without(func(p Point) bool { return keep && p.Replaced || !keep && p.Added })
	for i := range points {
		points[i].Added, points[i].Replaced = false, false
	}
	return &Saved{Resource: s.Resource, Points: points}
}

func (s *Saved) put(p Point) {
	if i := s.index(p.Name); i >= 0 && s.Points[i].Added {
		s.Points = slices.Delete(s.Points, i, i+1)
	} else if i >= 0 {
		s.Points[i].Replaced = true
	}
	s.Points = append(s.Points, p)
}

var nothingSaved = new(Saved)

// Saved returns a resource's state, which has no Points if there is none.
func (l *Ledger) Saved(resource string) *Saved {
	if s, found := l.saved.Get(resource); found {
		return s
	}
	return nothingSaved
}

// SavedFrom lists up to most of the resources that have state, in the order of their names. It
// takes only names that have the prefix and come after the given one.
func (l *Ledger) SavedFrom(prefix, after string, most int) (list []*Saved) {
	l.saved.Ascend(max(prefix, after), func(resource string, s *Saved) bool {
		more := len(list) < most && strings.HasPrefix(resource, prefix)
		if more && resource != after {
			list = append(list, s)
		}
		return more
	})
	return list
}

// Save stores a state for the holder of a fence.
func (l *Ledger) Save(resource string, fence uint64, r *Args, wall int64, room limit.Room) error {
	old := l.Saved(resource)
	next := &Saved{Resource: strings.Clone(resource), Points: slices.Clone(old.Points), Saver: fence}
	p := Point{State: strings.Clone(r.State), Time: wall, Added: true}
	next.put(p)
	if r.Savepoint != "" {
		p.Name = strings.Clone(r.Savepoint)
		next.put(p)
		if len(next.Savepoints()) > MaxSavepoints {
			return limit.Reached("a resource", MaxSavepoints, "savepoints")
		}
	}
	if growth := len(next.Points) - len(old.Points); growth > 0 && l.states+growth > MaxStates {
		return limit.Reached("an application", MaxStates, "saved states and savepoints")
	}
	if err := room.Check(next.Bytes() - old.Bytes()); err != nil {
		return err
	}
	l.replace(next)
	return nil
}

// Settle follows the end of a lease. What its holder saved can no longer be undone.
func (l *Ledger) Settle(resource string, fence uint64) {
	if s := l.Saved(resource); s.Saver == fence {
		l.replace(s.settled(true))
	}
}

// Undo drops what the holder of a fence has saved.
func (l *Ledger) Undo(resource string, fence uint64) {
	if s := l.Saved(resource); s.Saver == fence {
		l.replace(s.settled(false))
	}
}

// Reset makes a savepoint the current state and drops the later ones. Without
// such a savepoint, it drops everything.
func (l *Ledger) Reset(resource, savepoint string) {
	s := l.Saved(resource).settled(true)
	s.Points = s.Savepoints()
	i := s.index(savepoint)
	if i < 0 {
		l.Drop(resource)
		return
	}
	s.Points = append(s.Points[:i+1:i+1], Point{State: s.Points[i].State, Time: s.Points[i].Time})
	l.replace(s)
}

// Drop reports whether the resource had state.
func (l *Ledger) Drop(resource string) bool {
	old, found := l.saved.Delete(resource)
	if found {
		l.bytes, l.states = l.bytes-old.Bytes(), l.states-len(old.Points)
	}
	return found
}

func (l *Ledger) replace(s *Saved) {
	l.Drop(s.Resource)
	if len(s.Points) > 0 {
		l.saved.Set(s.Resource, s)
		l.bytes, l.states = l.bytes+s.Bytes(), l.states+len(s.Points)
	}
}
