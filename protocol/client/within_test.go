package client

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestACallsContextEndsWithItsCallerOrItsSession(t *testing.T) {
	cause := errors.New("the cause")
	for _, ending := range []string{"caller", "session"} {
		for _, merged := range []bool{false, true} {
			caller, endCaller := context.WithCancelCause(t.Context())
			session, endSession := context.WithCancelCause(t.Context())
			ctx := (&Session{ctx: session}).within(caller)
			expect(t, ctx.Err(), nil)
			if merged {
				ctx.Done()
			}
			map[string]context.CancelCauseFunc{"caller": endCaller, "session": endSession}[ending](cause)
			expect(t, ctx.Err(), context.Canceled)
			expect(t, context.Cause(ctx), cause)
			request, cancel := context.WithTimeout(ctx, time.Hour)
			expect(t, context.Cause(request), cause)
			cancel()
			ctx.release()
		}
	}
}

// A request that began under such a context would be sent for a session that has ended.
func TestACallsContextIsDoneFromTheStartIfItsSessionHasEnded(t *testing.T) {
	session, endSession := context.WithCancelCause(t.Context())
	endSession(ErrLost)
	ctx := (&Session{ctx: session}).within(t.Context())
	defer ctx.release()
	request, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	expect(t, context.Cause(request), ErrLost)
}

// The second of two overlapping Binds can start its request after Acquire has returned.
func TestACallsContextEndsWhenItIsReleased(t *testing.T) {
	for _, merged := range []bool{true, false} {
		ctx := (&Session{ctx: t.Context()}).within(context.Background())
		if merged {
			ctx.Done()
		}
		ctx.release()
		request, cancel := context.WithTimeout(ctx, time.Hour)
		expect(t, request.Err(), context.Canceled)
		expect(t, ctx.Err(), context.Canceled)
		cancel()
	}
}
