package arcs

import (
	"errors"
	"fmt"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Restorer builds a State from the parts of a snapshot, in order.
type Restorer struct {
	state *State
	// leases has a restorer for each of the state's applications. The last is the one being read.
	leases []*rules.Restorer
}

// NewRestorer starts from an empty state.
func NewRestorer() *Restorer { return &Restorer{state: NewState()} }

// Add takes the next part, or says how it contradicts the earlier ones.
func (r *Restorer) Add(p *Part) error {
	if err := p.checkRange(); err != nil {
		return err
	}
	now := &r.state.now
	now.Time, now.FenceFloor = max(now.Time, p.Time), max(now.FenceFloor, p.FenceFloor)
	if p.Application != nil {
		if err := r.startApplication(p.Application); err != nil {
			return err
		}
	}
	if last := len(r.leases) - 1; last >= 0 {
		if err := r.leases[last].Add(&p.Stored); err != nil {
			return err
		}
		return r.state.applications[last].restoreExtensions(p)
	}
	if p.Counts() != (rules.Counts{}) || len(p.Queues)+len(p.Series)+len(p.Episodes)+len(p.Requests)+len(p.Work)+len(p.Edits.Openings)+len(p.Edits.Histories)+len(p.Controls)+len(p.Ledger.Entries) > 0 {
		return errors.New("records come before any application")
	}
	return nil
}

func (r *Restorer) startApplication(header *storedApplication) error {
	if r.state.byName[header.Name] != nil {
		return fmt.Errorf("application %q comes twice", header.Name)
	}
	a := r.state.application(header.Name)
	a.meter.History.RestoreClock(header.Usage)
	a.mail.Box.Continue(header.LastRequest)
	a.secret = header.Secret
	r.leases = append(r.leases, a.leases.Restore(header.Counters))
	return nil
}

func (a *application) restoreExtensions(p *Part) error {
	a.edits.Restore(&p.Edits)
	for _, request := range p.Requests {
		if err := a.mail.Box.Restore(request); err != nil {
			return err
		}
	}
	for i := range p.Work {
		if err := a.work.Ledger.Restore(&p.Work[i]); err != nil {
			return err
		}
	}
	return errors.Join(a.meter.History.Restore(p.Series, p.Episodes), a.feed.Restore(&p.Feed), a.losses.Restore(p.Losses), a.restoreOversight(p))
}

// State returns what the parts stood for.
func (r *Restorer) State() *State {
	for i, a := range r.state.applications {
		r.leases[i].Finish()
		a.feed.Restored()
		// Which chunks are running is not stored, since the leases already say so.
		for resource := range a.view(r.state.now).ResourcesInUse() {
			a.work.PoolChanged(resource)
		}
	}
	return r.state
}

// checkRange refuses clocks and counters that are too high to go on rising.
func (p *Part) checkRange() error {
	err, highest := clock.Moment{Time: p.Time}.Check(), p.FenceFloor
	if h := p.Application; h != nil {
		err = errors.Join(err, clock.Moment{Time: clock.Time(h.Usage.Now), Wall: clock.Wall(h.Usage.Wall)}.Check())
		highest = max(highest, h.LastFence, h.LastUser, h.LastArrival, h.LastRequest, h.Usage.LastEpisode)
	}
	if p.Feed.Header != nil {
		highest = max(highest, p.Feed.Header.LastID)
	}
	if highest > clock.HighestCounter {
		return fmt.Errorf("the counter %d is out of range", highest)
	}
	return err
}
