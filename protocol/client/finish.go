package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// Outcome says what becomes of a resource's state when its holder finishes.
type Outcome string

// The outcomes. Only Close and Fail use one of a chunk's attempts.
const (
	// Suspend keeps the state.
	Suspend Outcome = "suspend"
	// Reset goes back to a savepoint, or to nothing if there is no such one.
	Reset Outcome = "reset"
	// Undo goes back to the state that this holder found.
	Undo Outcome = "undo"
	// Close completes the work, and drops the state.
	Close Outcome = "close"
	// Fail drops the state. A chunk is offered again if it has attempts left.
	Fail Outcome = "fail"
)

// Ending is how a holder finishes. The server refuses a field that does not go with the Outcome.
type Ending struct {
	Outcome Outcome
	// Savepoint goes with Reset.
	Savepoint string `json:"-"`
	// Outputs goes with Close or Fail. It is an object of strings, numbers and booleans.
	Outputs json.RawMessage `json:",omitzero"`
	// Error and Code go with Fail.
	Error string `json:",omitempty"`
	Code  int32  `json:",omitzero"`
}

// missingOutput starts the error that the server records for an incomplete close.
const missingOutput = "a required output is missing"

// Finish frees the resource and ends the lease. It is refused as Save is.
// ErrIncomplete says that a chunk was freed but lacked a required output, and
// ErrInDoubt that nothing shows whether an unanswered attempt was taken.
func (l *Lease) Finish(ctx context.Context, ending Ending) error {
	if err := l.Err(); errors.Is(err, ErrReleased) || errors.Is(err, ErrLost) && !l.mayHaveFinished.Load() {
		return err
	}
	if len(ending.Outputs) == 0 {
		ending.Outputs = nil
	}
	l.finishing.Add(1)
	defer l.finishing.Add(-1)
	r, unanswered, err := l.session.retryDoubting(ctx,
		call{Method: "Finish", ResourceID: l.resource, Fence: l.Fence, Savepoint: ending.Savepoint, Ending: &ending})
	if err == nil {
		// This comes last, since ctx may be the lease's own.
		defer l.session.endedBy(r)
	}
	if unanswered {
		l.mayHaveFinished.Store(true)
	}

	switch {
	case err != nil:
	case r.Success == done && r.Error == nil:
	case r.Success == done:
		err = fmt.Errorf("%w: %s", ErrIncomplete, r.cause())
	default:
		if err = l.whyRefused(ctx, r); errors.Is(err, ErrLost) && l.mayHaveFinished.Load() {
			err = l.fateOf(ctx, ending)
		}
	}
	if errors.Is(err, ErrLost) && ctx.Err() != nil && l.mayHaveFinished.Load() {
		err = ErrInDoubt // The loss is only the cause of ctx.
	}

	switch {
	case err == nil || errors.Is(err, ErrIncomplete) || errors.Is(err, ErrInDoubt):
		l.finished.Store(true)
		l.cancel(ErrReleased)
		l.surrender()
	case errors.Is(err, ErrLost):
		l.cancel(err)
	}
	return err
}

func (r *result) cause() (text string) {
	_ = json.Unmarshal(r.Error, &text) // It is a string, unless the call failed.
	return text
}

// fateOf says whether a grant is gone because an unanswered Finish was taken.
func (l *Lease) fateOf(ctx context.Context, ending Ending) error {
	if ending.Outcome == Suspend {
		return nil // A loss leaves the state just the same.
	}
	if l.chunk == nil || ending.Outcome != Close && ending.Outcome != Fail {
		return ErrInDoubt
	}
	page, err := l.session.page(ctx, l.chunk.Job, l.chunk.ID)
	switch {
	case errors.Is(err, ErrNoJob):
		return ErrInDoubt
	case err != nil:
		return err
	case len(page.Chunks) == 0 || page.Chunks[0].ID != l.chunk.ID:
		return l.lost()
	}
	switch latest := page.Chunks[0]; {
	case latest.Attempts > l.chunk.Attempt:
		return ErrInDoubt
	case latest.Attempts < l.chunk.Attempt || !sameOutputs(latest.Outputs, ending.Outputs):
	case (latest.Status == Closed) == (ending.Outcome == Close) && latest.Error == ending.Error && latest.Code == ending.Code:
		return nil
	case ending.Outcome == Close && strings.HasPrefix(latest.Error, missingOutput):
		return fmt.Errorf("%w: %s", ErrIncomplete, latest.Error)
	}
	return l.lost()
}

// sameOutputs ignores spacing, order and escapes.
func sameOutputs(a, b json.RawMessage) bool {
	var x, y map[string]any
	_, _ = json.Unmarshal(a, &x), json.Unmarshal(b, &y) // Absent outputs stay empty.
	return maps.Equal(x, y)
}
