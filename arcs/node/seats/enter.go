package seats

import (
	"sync"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Enter decides a request at a gate, which is given as an Enter command. If the outlook is
// Holding, the request may pass, and it is traffic until it leaves.
func (t *Tracker) Enter(c *arcs.Command, r *Request) (Outlook, error) {
	if s := t.seats.find(c.Key()); s != nil && !t.engine.MayHaveSlept() && s.admitInWindow(c, r) {
		return r.outlook(), nil
	}
	e := spareEntries.Get().(*entry)
	defer e.recycle()
	e.Tracker, e.command, e.request = t, *c, r
	e.command.Node = t.engine.NodeID()
	err := e.decide()
	if err == nil && !e.outlook.Holding && c.Fence == 0 {
		t.refused(c.Application, c.Gate)
	}
	return e.outlook, err
}

// entry is a request that no window covers, and that the rules must therefore decide.
type entry struct {
	*Tracker
	command arcs.Command
	request *Request

	decided bool
	outlook Outlook
	// These are set when the command has been submitted to the log.
	submitted bool
	pending   engine.Pending
	began     time.Duration
	hadSeat   bool
	// expected is when the command says that its user will be back, if it is refused.
	expected Return
}

// spareEntries saves a third of what the refusal of a waiter would allocate.
var spareEntries = sync.Pool{New: func() any { return new(entry) }}

// recycle is safe once decide has returned, since the engine runs no After for a caller that it has answered.
func (e *entry) recycle() {
	*e = entry{}
	spareEntries.Put(e)
}

func (e *entry) decide() error {
	e.attempt(!e.engine.Clustered())
	if !e.submitted && !e.decided {
		// The request would be refused, but another node may just have freed a seat or given this user one.
		_ = e.engine.Sync() // The next attempt meets any failure.
		e.attempt(true)
	}
	if !e.submitted {
		return nil
	}
	_, err := e.pending.Wait()
	if e.decided {
		return nil
	}
	// The store has failed. A holder may now pass who had to wait for the log while it worked.
	tx := e.engine.Lock()
	defer tx.Unlock()
	e.departures.entering.add(e.command.Key(), -1)
	if held, ok := heldSeat(tx, &e.command); ok && e.passAhead(tx, held) {
		return nil
	}
	return err
}

// attempt decides the request from memory if it can, and submits it to the log if it must. It
// does neither if the request would be refused and the node is not known to be up to date.
func (e *entry) attempt(upToDate bool) {
	tx, c := e.engine.Lock(), &e.command
	defer tx.Unlock()
	e.capacities.Apply(tx, c)
	// The user has come back, so a seat that could not be given up earlier is kept.
	delete(e.departures.postponed, c.Key())
	view := tx.View(c.Application)
	held, hasSeat := view.Seat(c.Args())
	if hasSeat && e.passAhead(tx, held) {
		return
	}
	// A refusal needs no write, unless it takes a place or costs an overdue holder its seat.
	if !hasSeat && tx.Err() == nil {
		if o := e.lookIn(tx, view, c, true); !o.Free && !o.needsPlace(c) {
			if upToDate {
				e.refuse(tx, o)
			}
			return
		}
	}
	e.submitted, e.began, e.hadSeat = true, e.engine.Uptime(), hasSeat
	e.expected = expect(tx, c, e.request.Prompt)
	e.departures.entering.add(c.Key(), 1)
	e.pending = tx.Submit(engine.Call{Command: *c, After: e.followCommit})
}

func (e *entry) refuse(tx engine.Tx, o Outlook) {
	e.decided, e.outlook = true, o
	if o.KeepsOut() {
		delete(e.dismissals, e.command.Key())
		return
	}
	// The usage history hears of someone with a place through KeepPlace instead.
	if c := e.command; !o.Waits && c.Fence == 0 && tx.View(c.Application).RefusalIsNews(&c) {
		c.Op = arcs.Refuse
		tx.RecordIfRoom(c)
	}
}

// passAhead lets a holder pass without waiting for a commit, and reports whether that was safe.
func (e *entry) passAhead(tx engine.Tx, held rules.Seat) bool {
	c, key := &e.command, e.command.Key()
	switch {
	case e.departures.leaving[key] > 0 || held.Departing:
		// The seat is being given up, so the log must decide which came first.
		return false
	case c.Fence != 0 && c.Fence != held.Fence, !tx.MayRunAhead(key, held.Standing):
		return false
	case e.engine.Clustered() && !held.KnowsNode && !tx.Failing():
		// A departure on another node would not wait for this one until the log knows of it.
		return false
	case held.Deadline < tx.Now() && tx.Recorded(key) != arcs.Renew && !wouldEnter(tx, c):
		// An overdue holder gets this far only while the store is failing, and is then judged as a
		// newcomer. That is not so if its renewal is waiting for the store, since it never was idle.
		return false
	}
	e.pass(tx, held, func(s *seat) { s.renew(tx, held) })
	return true
}

func wouldEnter(tx engine.Tx, c *arcs.Command) bool {
	return tx.View(c.Application).WouldEnter(rules.GateApplicant(c.Args())).Code == rules.Success
}

func (e *entry) followCommit(tx engine.Tx, c *arcs.Command, result arcs.Result) {
	e.departures.entering.add(c.Key(), -1)
	if result.Code != rules.Success {
		e.decided, e.outlook = true, e.withoutSeat(tx.View(c.Application), c, result.Err)
		e.outlook.ComeBack, e.outlook.FarBack = e.expected.ComeBack, e.expected.FarBack
		return
	}
	held, _ := heldSeat(tx, c)
	// If the seat is tracked already, it was granted to another of the user's requests meanwhile.
	isNew := result.WalkedIn || !e.hadSeat && e.seats.find(c.Key()) == nil
	e.pass(tx, held, func(s *seat) {
		if isNew {
			s.unused, s.queuedFor = true, !result.WalkedIn
		}
		s.openWindow(tx, e.began, held)
	})
}

// pass attaches the request to its seat, after calling openWindow with the seat's lock.
func (e *entry) pass(tx engine.Tx, held rules.Seat, openWindow func(*seat)) {
	s := e.track(tx, &e.command, held)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terms.Store(e.share(tx, &e.command))
	openWindow(s)
	e.request.attach(s, true)
	e.decided, e.outlook = true, e.request.outlook()
}

// Follow decides a passive request. That needs the seat, but it neither takes one, renews it, nor joins the queue.
func (t *Tracker) Follow(c *arcs.Command, r *Request) (Outlook, error) {
	if s := t.seats.find(c.Key()); s != nil && !t.engine.MayHaveSlept() && s.admitPassive(r, true) {
		return r.outlook(), nil
	}
	if t.engine.Clustered() && t.mayHaveChanged(c) {
		_ = t.engine.Sync() // A failure shows in tx.Err.
	}
	tx := t.engine.Lock()
	defer tx.Unlock()
	held, ok := heldSeat(tx, c)
	if ok && t.serves(tx, held) && t.track(tx, c, held).admitPassive(r, false) {
		return r.outlook(), nil
	}
	if ok && t.engine.MayHaveSlept() {
		return Outlook{}, engine.ErrUnavailable
	}
	return t.withoutSeat(tx.View(c.Application), c, nil), tx.Err()
}

// mayHaveChanged reports whether a batch that is not here yet could have granted the seat, or given it away.
func (t *Tracker) mayHaveChanged(c *arcs.Command) bool {
	tx := t.engine.Lock()
	defer tx.Unlock()
	held, ok := heldSeat(tx, c)
	return !ok || tx.SafeFor(held.Standing) <= 0 || t.engine.MayHaveSlept()
}

// takeoverCandidates is how many holders a takeover compares by their very last request. The
// others count as of their latest renewal.
const takeoverCandidates = 256

// Takeover takes a seat, from the resource's longest idle holder if the pool is full.
func (t *Tracker) Takeover(enter *arcs.Command) (o Outlook, err error) {
	c := *enter
	c.Op, c.Queue, c.Node = arcs.Takeover, false, t.engine.NodeID()
	tx := t.engine.Lock()
	t.capacities.Apply(tx, &c)
	expected := expect(tx, &c, false)
	for _, holder := range tx.View(c.Application).PoolOf(c.Resource).IdlestHolders(takeoverCandidates) {
		if s := t.seats.find(arcs.Key{Application: c.Application, User: holder, Resource: c.Resource}); s != nil {
			s.mu.Lock()
			s.recordSeen(tx)
			s.mu.Unlock()
		}
	}
	pending := tx.Submit(engine.Call{Command: c, After: func(tx engine.Tx, c *arcs.Command, result arcs.Result) {
		if o = (Outlook{Holding: true, Fence: result.Fence, Seat: result.Seat}); result.Code != rules.Success {
			o = t.withoutSeat(tx.View(c.Application), c, result.Err)
			o.ComeBack, o.FarBack = expected.ComeBack, expected.FarBack
		}
	}})
	tx.Unlock()
	_, err = pending.Wait()
	return o, err
}
