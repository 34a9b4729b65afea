package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// solo is the mode of a store that only this engine writes. The state in memory is then
// always complete, so the log is read only at the start and after a failed write.
type solo struct{ e *Engine }

func (s solo) start(ctx, _ context.Context) error {
	err := s.e.writer.load(ctx, false)
	if errors.Is(err, ErrHalted) {
		s.e.writer.fail(err)
		return nil
	}
	return err
}

func (s solo) step(ctx context.Context) error {
	w := s.e.writer
	// An append that failed may have reached the disk even so, and only a read can tell.
	if s.e.proposed != nil {
		if err := w.readLog(ctx, false); err != nil {
			return fmt.Errorf("reading the log: %w", err)
		}
	}
	// A last tick when closing lets the idleness of this process's final moments count.
	switch p := w.propose(true); {
	case p == nil:
		return nil
	case s.e.proposed == nil:
		w.answerReads(p, nil)
		return nil
	default:
		_, err := w.commit(ctx, p)
		return err
	}
}

// mayRunAhead need fear only a crash that loses the activity, since the next batch has it
// first. The restart then gives the holder a full threshold, unless it has already had one.
// While the store is failing, running ahead is the only way to serve a holder at all.
func (solo) mayRunAhead(tx Tx, s rules.Standing) bool {
	return tx.Failing() || !s.Excused && s.Deadline >= tx.Now()
}

func (solo) complete(*proposal)                   {}
func (solo) applied(Tx, *record.Batch, bool)      {}
func (solo) resumeAt() time.Duration              { return 0 }
func (solo) nodeID() uint64                       { return 0 }
func (solo) mayHaveSlept() bool                   { return false }
func (solo) safeFor(rules.Standing) time.Duration { return math.MaxInt64 }
