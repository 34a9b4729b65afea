package traffic

import (
	"net/http"
	"time"
)

// A request can pass several gates, each with a Watch of its own. When its user
// loses all those seats at once, the cuts arrive one by one and in any order.
// The first makes its gate write a refusal, which the others must not break off.

// refusalGrace is how long a cut waits for a later gate's refusal to go out.
const refusalGrace = patientRounds * followUpInterval

// outer returns the Watch of the nearest earlier gate, or nil. Only the
// request's own goroutine may call it.
func (x *Watch) outer() *Watch {
	for w := x.writer.ResponseWriter; ; {
		switch wrapper := w.(type) {
		case *writer:
			return wrapper.watch
		case unwrapper:
			w = wrapper.Unwrap()
		default:
			return nil
		}
	}
}

type unwrapper interface{ Unwrap() http.ResponseWriter }

// isCutOutside reports whether an earlier gate will let nothing of the reply out.
func (x *Watch) isCutOutside() bool {
	for outer := x.outer(); outer != nil; outer = outer.outer() {
		if outer.cut.Load() {
			return true
		}
	}
	return false
}

// announceRefusal tells the earlier gates that the reply will be a refusal, and
// not the app's.
func (x *Watch) announceRefusal() {
	for outer := x.outer(); outer != nil; outer = outer.outer() {
		outer.mu.Lock()
		outer.refusing = true
		outer.mu.Unlock()
	}
}

// cutAfterGrace still ends a request whose client does not read the refusal.
func (x *Watch) cutAfterGrace() {
	time.AfterFunc(refusalGrace, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.cutNow()
	})
}
