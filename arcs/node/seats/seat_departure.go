package seats

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// departure is a command that is committed as soon as a seat's active requests have ended.
type departure struct {
	command arcs.Command
	// timeout cuts the requests that take too long.
	timeout *time.Timer
}

// leave returns the command that gives the seat up.
func (s *seat) leave(why rules.Reason) arcs.Command {
	return s.tracker().departures.leave(s.key(), s.fence, why)
}

// departAfterRequests is called with the seat's lock. The last active request to end then calls depart.
func (s *seat) departAfterRequests(command arcs.Command) {
	if s.forgotten || s.departure != nil {
		return
	}
	d := &departure{command: command}
	d.timeout = time.AfterFunc(rules.DrainTime, func() {
		s.mu.Lock()
		if s.departure == d {
			s.cutAll()
		}
		s.mu.Unlock()
		s.depart(d)
	})
	s.departure = d
	s.cutStreams()
}

// callOffDeparture is called with the seat's lock.
func (s *seat) callOffDeparture() {
	if s.departure != nil {
		s.departure.timeout.Stop()
		s.departure = nil
	}
}

// depart commits a departure's command, unless it has been called off. It is called with no lock.
func (s *seat) depart(d *departure) {
	departures := &s.tracker().departures
	var commands []arcs.Command
	tx := departures.engine.Lock()
	s.mu.Lock()
	if s.departure == d {
		s.callOffDeparture()
		// A request that is on its way through the log means that the user has come back for the seat.
		if departures.entering[s.key()] == 0 {
			s.windowEnd, commands = 0, []arcs.Command{d.command}
		}
	}
	s.mu.Unlock()
	leaving := departures.submit(tx, commands)
	tx.Unlock()
	_ = leaving.wait() // Nobody here could hear of a failure.
}
