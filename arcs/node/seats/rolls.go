package seats

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	// rollInterval is the longest that a waiter's request stays off the record.
	rollInterval = time.Second
	// Other requests wait while a roll is applied, and it must fit in a batch. So it is
	// sent early once it has this many names, or this many bytes of them.
	longestRoll  = 100
	maxRollBytes = 64 << 10
)

// rolls gathers the requests of those who are far back, so that one command records
// a hundred of them. The engine's lock guards it.
type rolls struct {
	engine *engine.Engine
	open   map[rollKey]*openRoll
	timer  *time.Timer
}

// rollKey is what the waiters of one roll have in common.
type rollKey struct {
	application, resource string
	terms                 rules.Terms
	policy                rules.Policy
	priority              int32
}

type openRoll struct {
	command arcs.Command
	bytes   int
}

func newRolls(e *engine.Engine) *rolls {
	rs := &rolls{engine: e, open: map[rollKey]*openRoll{}}
	rs.timer = engine.IdleTimer(rs.sendAll)
	return rs
}

func (rs *rolls) add(tx engine.Tx, enter *arcs.Command, r Return) {
	if len(rs.open) == 0 {
		rs.timer.Reset(rollInterval)
	}
	key := rollKey{enter.Application, enter.Resource, enter.Terms, *enter.Policy, enter.Priority}
	open := rs.open[key]
	if open == nil {
		open = &openRoll{command: keepPlaceOf(enter, false)}
		open.command.Op, open.command.User, open.command.Roll = arcs.KeepPlaces, "", new(arcs.Roll)
		setThere(&open.command, r, 0)
		rs.open[key] = open
	}
	roll := open.command.Roll
	roll.Users, roll.Seconds = append(roll.Users, enter.User), append(roll.Seconds, uint16(r.thereFor()/time.Second))
	if open.bytes += len(enter.User); len(roll.Users) == longestRoll || open.bytes >= maxRollBytes {
		tx.Send(open.command)
		delete(rs.open, key)
	}
}

// sendAll drops the rolls if the store is failing. Their waiters are then away until they next ask.
func (rs *rolls) sendAll() {
	tx := rs.engine.Lock()
	defer tx.Unlock()
	for _, open := range rs.open {
		tx.Send(open.command)
	}
	clear(rs.open)
}
