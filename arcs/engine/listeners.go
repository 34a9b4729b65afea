package engine

import "github.com/caddy-arcs/caddy-arcs/arcs"

// Notice is a change in the engine's own condition.
type Notice int

// The notices.
const (
	// Interrupted says that what was promised ahead of the log may no longer hold. It
	// follows an outage or a suspension, and it is sent when the engine is closing.
	Interrupted Notice = iota
	// Reloaded says that the state has been read afresh, so that anything may have
	// changed with no event. Recent activity may have been lost too.
	Reloaded
	// Failed is sent each time that an attempt to use the store fails.
	Failed
	// Doubted says that a batch has failed which may yet end what Tx.Doubts lists.
	Doubted
	// Recovered follows the last Failed.
	Recovered
	// Halted says that the state is gone until a restart.
	Halted
)

// listeners follow the log. They hear of every batch that is applied while the engine runs,
// whichever node wrote it. They run with the lock held, so they must be quick.
type listeners struct {
	events   []func(Tx, *arcs.Event)
	commands []func(Tx, *arcs.Command, arcs.Result)
	notices  []func(Tx, Notice)
	// nextBatch is closed by the next batch. It is nil while nobody waits for one.
	nextBatch chan struct{}
}

// OnEvent has listen called for each change that the state machine makes.
func (e *Engine) OnEvent(listen func(Tx, *arcs.Event)) {
	defer e.Lock().Unlock()
	e.listeners.events = append(e.listeners.events, listen)
}

// OnCommand has listen called for each command, after that command's events.
func (e *Engine) OnCommand(listen func(Tx, *arcs.Command, arcs.Result)) {
	defer e.Lock().Unlock()
	e.listeners.commands = append(e.listeners.commands, listen)
}

// OnNotice has listen called for each Notice.
func (e *Engine) OnNotice(listen func(Tx, Notice)) {
	defer e.Lock().Unlock()
	e.listeners.notices = append(e.listeners.notices, listen)
}

// NextBatch returns a channel that is closed when another batch has been applied.
func (tx Tx) NextBatch() <-chan struct{} {
	l := &tx.e.listeners
	if l.nextBatch == nil {
		l.nextBatch = make(chan struct{})
	}
	return l.nextBatch
}

func (l *listeners) notify(tx Tx, what Notice) {
	for _, listen := range l.notices {
		listen(tx, what)
	}
}

func (l *listeners) batchApplied() {
	if l.nextBatch != nil {
		close(l.nextBatch)
		l.nextBatch = nil
	}
}
