package traffic

import (
	"errors"
	"net/http"
	"testing"
)

// A user who is ended loses the seats of stacked gates at once, but each gate's
// cut comes on a goroutine of its own. These tests take the worst orders.

func TestOuterCutSparesTheInnerGatesRefusal(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		outer, inner := newWatched(), newWatched()
		innerGate := inner.before(func(http.ResponseWriter, *http.Request) error {
			inner.Cut()
			return nil
		})
		p.serve(t, outer.before(func(w http.ResponseWriter, r *http.Request) error {
			defer outer.Cut()
			return innerGate(w, r)
		})).send("/", nil).expectRefusal()
		outer.expect(t, nil, "429")
	})
}

func TestOuterCutStillEndsAReplyThatGoesOnAfterTheRefusal(t *testing.T) {
	outer, inner := newWatched(), newWatched()
	inner.Cut()
	site := http2.serve(t, outer.before(func(w http.ResponseWriter, r *http.Request) error {
		err := errors.Join(inner.before(nil)(w, r), flush(w))
		<-r.Context().Done()
		return err
	}))
	reply := site.send("/", nil)
	outer.Cut()
	reply.expectBroken()
	outer.expect(t, aborted, "429")
}

func TestInnerCutSparesTheOuterGatesRefusal(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		outer, inner := newWatched(), newWatched()
		p.serve(t, outer.before(inner.before(func(w http.ResponseWriter, _ *http.Request) error {
			outer.Cut()
			w.WriteHeader(499) // Caddy's proxy does this when its context is cancelled.
			inner.Cut()
			return nil
		}))).send("/", nil).expectRefusal()
		outer.expect(t, ErrCut)
	})
}
