package whoami

import (
	"errors"
	"net/http"
	"time"
)

// The bounds of one lane.
const (
	maxRunning  = 32
	maxCalls    = 2048
	turnTimeout = 5 * time.Second
)

var errBusy = errors.New("too many whoami calls are waiting for the app")

// A lane bounds calls. Those about a name that is known have their own, so that a flood of
// invented cookies cannot put them off, and they cannot hold up someone who is signing in.
type lane struct {
	running chan struct{}
	// calls counts those running and those waiting to. memory.mu guards it.
	calls int
}

func newLane() *lane { return &lane{running: make(chan struct{}, maxRunning)} }

// A call answers all the requests that have the same question.
type call struct {
	credentials, key key
	question         question
	lane             *lane
	// recheck says that no request waits for the call.
	recheck bool

	// memory.mu guards these.
	waiters      int
	maybeSignsIn bool

	// answer is set before done closes.
	answer answer
	done   chan struct{}
}

// await joins or starts the call for a request's question.
func (c *Client) await(r *http.Request, credentials, questionKey key) answer {
	lane := c.strangers
	c.mu.Lock()
	joined := c.calls[questionKey]
	if joined == nil {
		// A call may have ended since the caller looked.
		for _, k := range []key{credentials, questionKey} {
			if cached := c.cache.get(k); cached != nil && !cached.doubt.open.Load() {
				c.mu.Unlock()
				return cached.answer
			} else if cached != nil {
				lane = c.rechecks
			}
		}
		if lane.calls == maxCalls {
			c.mu.Unlock()
			return c.busy()
		}
		lane.calls++
		joined = &call{credentials: credentials, key: questionKey, question: newQuestion(r), lane: lane, done: make(chan struct{})}
		c.calls[questionKey] = joined
		go c.run(joined)
	}
	joined.waiters++
	joined.maybeSignsIn = joined.maybeSignsIn || maybeSignsIn(r)
	c.mu.Unlock()

	select {
	case <-joined.done:
		return joined.answer
	case <-r.Context().Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		joined.waiters--
		return answer{err: r.Context().Err()}
	}
}

// askAgain starts a call about a name that is old. The name counts as new from now on, so that
// an app which is failing is not asked any more often.
func (c *Client) askAgain(credentials key, q question) {
	c.mu.Lock()
	defer c.mu.Unlock()
	named := c.cache.get(credentials)
	if named == nil || time.Since(named.asked) < recheckAfter || c.calls[credentials] != nil || c.rechecks.calls == maxCalls {
		return
	}
	c.cache.put(credentials, named.answer, time.Now(), nameLife)
	c.rechecks.calls++
	started := &call{credentials: credentials, key: credentials, question: q, lane: c.rechecks, recheck: true, done: make(chan struct{})}
	c.calls[credentials] = started
	go c.run(started)
}

func (c *Client) run(call *call) {
	select {
	case call.lane.running <- struct{}{}:
		if c.stillWanted(call) {
			call.answer = c.ask(call.question)
		}
		<-call.lane.running
	case <-time.After(turnTimeout):
		call.answer = c.busy()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	call.lane.calls--
	if c.withdraw(call) {
		c.remember(call)
	}
	close(call.done)
}

// stillWanted withdraws a call whose requests have all gone, since asking can
// extend the app's session.
func (c *Client) stillWanted(call *call) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := call.recheck || call.waiters > 0
	if !wanted {
		c.withdraw(call)
	}
	return wanted
}

// withdraw closes a call to newcomers, and reports whether it was open.
func (c *Client) withdraw(call *call) bool {
	open := c.calls[call.key] == call
	if open {
		delete(c.calls, call.key)
	}
	return open
}

func (c *Client) busy() answer {
	c.log.Error("too many whoami calls are waiting for the app")
	c.countError(false)
	return answer{err: errBusy}
}
