package manage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// Job is a job's chunks, counted by status.
type Job struct {
	ID         string    `json:"id"`
	Experiment string    `json:"experiment,omitempty"`
	Submitted  time.Time `json:"submitted"`
	ChunkCount int       `json:"chunk_count"`
	Pending    int       `json:"pending"`
	Running    int       `json:"running"`
	Closed     int       `json:"closed"`
	Failed     int       `json:"failed"`
}

func presentJob(s work.Summary) Job {
	return Job{s.ID, s.Experiment, clock.Wall(s.Submitted).Time(), s.ChunkCount, s.Pending, s.Running, s.Closed, s.Failed}
}

// SavedPage is part of the list of resources that have saved state.
type SavedPage struct {
	Application string  `json:"id"`
	Saved       []Saved `json:"saved"`
	// Next is the name after which the next page starts. The last page has none.
	Next string `json:"next,omitempty"`
}

// Saved describes a resource's current state and its savepoints, without their text.
type Saved struct {
	Resource string `json:"resource"`
	Point
	// Savepoints come oldest first.
	Savepoints []Point `json:"savepoints"`
}

// Point describes a savepoint, or with no name, a current state.
type Point struct {
	Savepoint string    `json:"savepoint,omitempty"`
	Bytes     int       `json:"bytes"`
	Time      time.Time `json:"time"`
}

func presentPoint(p work.Point) Point { return Point{p.Name, len(p.State), clock.Wall(p.Time).Time()} }

// State is a Point with its text.
type State struct {
	Application string `json:"application"`
	Resource    string `json:"resource"`
	Point
	Text string `json:"text"`
}

// Saved lists up to most of the resources that have state and whose names have
// the prefix, in order, from the first past after.
func (d *Desk) Saved(prefix, after string, most int) SavedPage {
	most = min(max(most, 1), MaxListed)
	var listed []*work.Saved
	d.leases.Inspect(d.id, func(v arcs.View) { listed = v.Work().SavedFrom(prefix, after, most+1) })
	page := SavedPage{Application: d.id, Saved: []Saved{}}
	if len(listed) > most {
		listed, page.Next = listed[:most], listed[most-1].Resource
	}
	for _, s := range listed {
		saved := Saved{s.Resource, presentPoint(s.Find("")), []Point{}}
		for _, p := range s.Savepoints() {
			saved.Savepoints = append(saved.Savepoints, presentPoint(p))
		}
		page.Saved = append(page.Saved, saved)
	}
	return page
}

// HasState reports whether a resource has saved state.
func (d *Desk) HasState(resource string) bool { return len(d.saved(resource).Points) > 0 }

func (d *Desk) saved(resource string) (saved *work.Saved) {
	d.leases.Inspect(d.id, func(v arcs.View) { saved = v.Work().Saved(resource) })
	return saved
}

// State reads a savepoint, or with none the current state. The log's fields say who did it.
func (d *Desk) State(log *zap.Logger, resource, savepoint string) (State, error) {
	resource, err := checkName("resource", resource)
	if err != nil {
		return State{}, err
	}
	saved, savepoint := d.saved(resource), strings.TrimSpace(savepoint)
	if len(saved.Points) == 0 {
		return State{}, d.noState(resource)
	}
	if savepoint != "" && !slices.ContainsFunc(saved.Savepoints(), func(p work.Point) bool { return p.Name == savepoint }) {
		return State{}, fmt.Errorf("%w: %q has no savepoint %.100q", ErrNotFound, resource, savepoint)
	}
	log.Info("state read", zap.String("application", d.id), zap.String("resource", resource), zap.String("savepoint", savepoint))
	point := saved.Find(savepoint)
	return State{d.id, resource, presentPoint(point), point.State}, nil
}

func (d *Desk) noState(resource string) error {
	return fmt.Errorf("%w: the application %s has no saved state for %q", ErrNotFound, d.id, resource)
}
