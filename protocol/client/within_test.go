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
