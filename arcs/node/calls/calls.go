// Package calls runs the lease API's calls on an engine. The protocols turn what a program
// sends into commands, and this package gets them answered.
//
// [Service.Do] makes one call, and [Service.Run] an array of them in one commit.
// [Service.Wait] repeats a call until it has a useful answer, such as a Bind until the
// resource is free. Each returns only once its effect is durable, except that a CheckIn,
// or an array of nothing else, is answered from memory where that is safe.
package calls

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/capacity"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/internal/offers"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Service is safe for concurrent use.
type Service struct {
	engine     *engine.Engine
	capacities *capacity.Table
	offers     *offers.Watchers
	// countRefusal is the After of a Bind. It is made once, so that no call has to allocate it.
	countRefusal func(engine.Tx, *arcs.Command, arcs.Result)
	// waits counts the calls that wait.
	waits atomic.Int64
	// waitingBinds counts those that share each place. The engine's lock guards it.
	waitingBinds map[arcs.Key]int
	// dismissed has those of the places that an operator has removed, until their Binds have left.
	dismissed map[arcs.Key]bool
}

// NewService returns the API of an engine. It calls refused for each Bind that finds no room.
func NewService(e *engine.Engine, capacities *capacity.Table, refused func(application, group string)) *Service {
	s := &Service{
		engine: e, capacities: capacities, offers: offers.New(e), waitingBinds: map[arcs.Key]int{}, dismissed: map[arcs.Key]bool{},
		countRefusal: func(tx engine.Tx, bind *arcs.Command, result arcs.Result) {
			if result.Code == rules.Refused {
				refused(bind.Application, tx.View(bind.Application).Group(bind.Resource))
			}
		},
	}
	e.OnEvent(s.noteDismissal)
	return s
}

func (s *Service) noteDismissal(_ engine.Tx, e *arcs.Event) {
	if e.Type == rules.Dismissed && s.waitingBinds[e.Key()] > 0 {
		s.dismissed[e.Key()] = true
	}
}

// Do runs one command. The wait is bounded, so the context is not consulted.
func (s *Service) Do(_ context.Context, c arcs.Command) (arcs.Result, error) {
	tx := s.engine.Lock()
	// In a cluster a CheckIn goes through the log, since another node may just have ended the session.
	if c.Op == arcs.CheckIn && !s.engine.Clustered() {
		if decision, safe := checkInAhead(tx, &c); safe {
			tx.Unlock()
			return arcs.Result{Decision: decision}, nil
		}
	}
	// However busy the store is, those who are working must be able to stay current.
	if err := tx.CheckBacklog(); err != nil && c.Op != arcs.CheckIn {
		tx.Unlock()
		return arcs.Result{}, err
	}
	s.capacities.Apply(tx, &c)
	pending := tx.Submit(s.callOf(&c))
	tx.Unlock()
	return pending.Wait()
}

func (s *Service) callOf(c *arcs.Command) engine.Call {
	// A Bind that waits is counted once, when it gives up.
	if c.Op == arcs.Bind && !c.Queue {
		return engine.Call{Command: *c, After: s.countRefusal}
	}
	return engine.Call{Command: *c}
}

// spareCalls saves the lists that arrays are queued in, which are most of what an array allocates.
var spareCalls = sync.Pool{New: func() any { return new([]engine.Call) }}

// Run makes calls in order, in one commit unless they are very large. An Info reads after
// every earlier call, and then counts as its user's activity.
func (s *Service) Run(_ context.Context, calls []arcs.Call) ([]arcs.Answer, error) {
	answers, checkIns := make([]arcs.Answer, len(calls)), onlyCheckIns(calls)
	if checkIns && s.checkInAllAhead(calls, answers) {
		return answers, nil
	}
	spare := spareCalls.Get().(*[]engine.Call)
	queued := slices.Grow(*spare, len(calls))[:len(calls)]
	for i := range calls {
		queued[i] = s.arrayCallOf(&calls[i], &answers[i])
	}
	if len(calls) == 1 && queued[0].Before != nil && s.readWhileFailing(&queued[0]) {
		return answers, nil
	}
	array := engine.NewArray(queued)
	tx := s.engine.Lock()
	for i := range queued {
		s.capacities.Apply(tx, &queued[i].Command)
	}
	err := tx.Err()
	if !checkIns {
		err = cmp.Or(err, tx.CheckBacklog())
	}
	if err == nil {
		err = tx.SubmitArray(array)
	}
	tx.Unlock()
	if err == nil {
		err = array.Wait(func(i int, result arcs.Result) { answers[i].Result = result })
	}
	if err != nil {
		return nil, err
	}
	// After a failure the list is not used again, since a batch whose fate is unknown may still need it.
	clear(queued)
	*spare = queued[:0]
	spareCalls.Put(spare)
	return answers, nil
}

func (s *Service) arrayCallOf(c *arcs.Call, answer *arcs.Answer) engine.Call {
	switch {
	case c.Progress != nil:
		return engine.Call{Before: func(tx engine.Tx) { answer.Progress = tx.View(c.Application).Work().Progress(*c.Progress) }}
	case !c.Info:
		return s.callOf(&c.Command)
	}
	info := engine.Call{Before: func(tx engine.Tx) { answer.Report = tx.View(c.Application).Report(c.User, c.Resource) }}
	if c.User != "" {
		info.Command = arcs.Command{Op: arcs.CheckIn, Application: c.Application, User: c.User, Token: c.Token}
	}
	return info
}

// readWhileFailing answers an Info or a Progress from memory, and reports whether it could.
func (s *Service) readWhileFailing(reading *engine.Call) bool {
	tx := s.engine.Lock()
	defer tx.Unlock()
	if !tx.ReadsFromMemory() {
		return false
	}
	// If the reading is also a session's activity, it can be answered only if that activity counts.
	checkIn, view := &reading.Command, tx.View(reading.Command.Application)
	if _, begun := view.Session(checkIn.User); begun && view.Authorizes(checkIn) {
		if _, safe := checkInAhead(tx, checkIn); !safe {
			return false
		}
	}
	reading.Before(tx)
	return true
}

// Rows estimates the records that the answers to the calls would keep in memory.
func (s *Service) Rows(calls []arcs.Call) (copied, frozen int) {
	tx := s.engine.Lock()
	defer tx.Unlock()
	return tx.State().Rows(calls)
}

// Subscriptions returns an application's, sorted by ID, as of every change that any node has
// acknowledged. The list must not be changed.
func (s *Service) Subscriptions(application string) (list []events.Subscription, err error) {
	if err = s.engine.Sync(); err == nil {
		s.engine.Inspect(application, func(v arcs.View) { list = v.Feed().Subscriptions() })
	}
	return list, err
}
