package seats

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// answerWait is how long a logout or a save waits for the other nodes to say that they have no
// requests on the seat. So the seat is usually free by the time that the user is answered.
const answerWait = 500 * time.Millisecond

// departures gives seats up. The engine's lock guards it.
//
// A node that is alone waits for the seat's requests to end, and then commits a Leave. In a
// cluster, the node commits a Depart at once. Each node that serves the seat then waits for
// its own requests, and commits a Drained.
type departures struct {
	engine *engine.Engine
	seats  *table
	// entering and leaving count the commands about each seat that are waiting for their commit.
	entering, leaving underWay
	// postponed has the Leaves that failed. They are tried again when the store recovers, unless
	// their users come back first. A cluster has none, since a user could come back on another
	// node unnoticed. Its seats stay until they are overdue.
	postponed map[arcs.Key]arcs.Command
}

type underWay map[arcs.Key]int

func (u underWay) add(key arcs.Key, n int) {
	if u[key] += n; u[key] == 0 {
		delete(u, key)
	}
}

// GiveUp gives up a user's seat and place at a resource, or all of them if the key has no
// resource. Streams end at once, and a seat with requests in flight goes when they have ended.
func (t *Tracker) GiveUp(key arcs.Key, why rules.Reason) error {
	_ = t.engine.Sync() // If this fails, so does the commit.
	d, tx := &t.departures, t.engine.Lock()
	view, commands := tx.View(key.Application), []arcs.Command{key.Command(arcs.Unqueue)}
	for _, resource := range slices.Collect(view.SeatsOf(key.User)) {
		if key.Resource == "" || resource == key.Resource {
			commands = append(commands, d.begin(tx, arcs.Key{Application: key.Application, User: key.User, Resource: resource}, 0, why)...)
		}
	}
	// Anyone can send a logout, so one that gives nothing up must cost no write. That is only
	// certain while no place or refusal is still on its way to the log.
	if len(commands) == 1 && tx.Err() == nil && len(d.entering) == 0 && !tx.ActivityUnderWay() && !view.NeedsUnqueue(key.User) {
		commands = nil
	}
	leaving := d.submit(tx, commands)
	tx.Unlock()
	return leaving.wait()
}

// leave returns the command that gives up a seat on which this node has no requests.
func (d *departures) leave(key arcs.Key, fence uint64, why rules.Reason) arcs.Command {
	c := key.Command(arcs.Leave)
	if c.Fence, c.Reason, c.Node = fence, why, d.engine.NodeID(); d.engine.Clustered() {
		c.Op = arcs.Depart
	}
	return c
}

// begin starts to give a seat up, and returns the command, if any, that must be committed now.
func (d *departures) begin(tx engine.Tx, key arcs.Key, fence uint64, why rules.Reason) []arcs.Command {
	leave := d.leave(key, fence, why)
	held, ok := heldSeat(tx, &leave)
	if leave.Fence = cmp.Or(fence, held.Fence); !ok || held.Departing {
		return nil
	}
	if leave.Op == arcs.Leave {
		if d.stopServing(key, &leave) {
			return nil
		}
	} else if d.stopServing(key, nil) || d.entering[key] > 0 {
		// The other nodes must hear of it now. This one answers like them, when its requests have ended.
		leave.Node = 0
	}
	return []arcs.Command{leave}
}

// answer follows a departure that any node began, and commits a Drained once this node has no requests on the seat.
func (d *departures) answer(tx engine.Tx, key arcs.Key, why rules.Reason) {
	drained := d.leave(key, 0, why)
	held, _ := heldSeat(tx, &drained)
	drained.Op, drained.Fence = arcs.Drained, held.Fence
	// A request that is on its way through the log will call the departure off.
	if !d.stopServing(key, &drained) && held.Departing && held.KnowsNode && d.entering[key] == 0 {
		tx.Send(drained)
	}
}

// stopServing ends a seat's streams and its window, and reports whether it has active requests
// to wait for. If so, the given command, unless it is nil, is committed when they have ended.
func (d *departures) stopServing(key arcs.Key, afterwards *arcs.Command) (busy bool) {
	s := d.seats.find(key)
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.windowEnd = 0
	s.cutStreams()
	if s.active > 0 && afterwards != nil {
		s.departAfterRequests(*afterwards)
	}
	return s.active > 0
}

func (d *departures) resumePostponed() {
	tx := d.engine.Lock()
	leaving := d.submit(tx, slices.Collect(maps.Values(d.postponed)))
	clear(d.postponed)
	tx.Unlock()
	_ = leaving.wait() // A failure postpones them again.
}

// leaving is commands that give things up, and that have been submitted.
type leaving struct {
	d        *departures
	commands []arcs.Command
	last     engine.Pending
}

// submit queues the commands, if there are any. The caller then unlocks, and waits for them.
func (d *departures) submit(tx engine.Tx, commands []arcs.Command) leaving {
	l := leaving{d: d, commands: commands}
	for i, c := range commands {
		if d.leaving.add(c.Key(), 1); i < len(commands)-1 {
			tx.Send(c)
		} else {
			l.last = tx.Submit(engine.Call{Command: c})
		}
	}
	return l
}

func (l leaving) wait() error {
	if len(l.commands) == 0 {
		return nil
	}
	_, err := l.last.Wait()
	tx := l.d.engine.Lock()
	for _, c := range l.commands {
		l.d.leaving.add(c.Key(), -1)
		if err != nil && c.Op == arcs.Leave {
			l.d.postponed[c.Key()] = c
			// With no tracked seat, the user's next request asks the rules, and that calls the Leave off.
			if s := l.d.seats.find(c.Key()); s != nil {
				s.lose(tx, c.Reason)
			}
		}
	}
	tx.Unlock()
	if err == nil && l.d.engine.Clustered() {
		l.awaitOtherNodes()
	}
	return err
}

func (l leaving) awaitOtherNodes() {
	for timeout := time.After(answerWait); ; {
		tx := l.d.engine.Lock()
		nextBatch, unanswered := tx.NextBatch(), slices.ContainsFunc(l.commands, func(c arcs.Command) bool {
			held, _ := heldSeat(tx, &c)
			// A Depart with no node waits for this node's own requests, which may be the caller's.
			return c.Op == arcs.Depart && c.Node != 0 && held.Departing
		})
		tx.Unlock()
		if !unanswered {
			return
		}
		select {
		case <-nextBatch:
		case <-timeout:
			return
		}
	}
}
