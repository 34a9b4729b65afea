package protocol

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	maxArrayCalls = 1000
	// maxArrayListings bounds the calls whose replies grow with the application.
	maxArrayListings = 16
)

// array is the checked calls of a JSON array, and then their outcomes.
type array struct {
	methods  []*method
	calls    []arcs.Call
	listings int

	answers []arcs.Answer
	// subscriptions has the reply to each call of that method, by its index.
	subscriptions map[int]reply
}

var arrays = sync.Pool{New: func() any { return new(array) }}

func newArray() *array { return arrays.Get().(*array) }

// recycle follows the reply.
func (a *array) recycle() {
	clear(a.calls)
	*a = array{methods: a.methods[:0], calls: a.calls[:0]}
	arrays.Put(a)
}

func (a *array) add(c *call) error {
	if c.waits {
		return errors.New("a call with Wait cannot be in an array: send it alone")
	}
	if len(a.calls) == maxArrayCalls {
		return fmt.Errorf("the array is %w: the limit is %d calls", rules.ErrTooLarge, maxArrayCalls)
	}
	if len(c.method.Tables) > 0 && c.command.User == "" {
		if a.listings++; a.listings > maxArrayListings {
			return fmt.Errorf("an array holds at most %d calls of Progress, of Subscriptions or of Info without UserID", maxArrayListings)
		}
	}
	a.methods = append(a.methods, c.method)
	a.calls = append(a.calls, c.forRun())
	return nil
}

// runArray makes the calls in order. Subscriptions reads what is committed, so
// the calls on either side of one have a commit each.
func (e *Endpoint) runArray(ctx context.Context, a *array, held *share) error {
	if slices.ContainsFunc(a.methods, func(m *method) bool { return len(m.Tables) > 0 }) {
		if err := held.takeForReplies(ctx, e.Service, a.calls); err != nil {
			return err
		}
	}
	for len(a.answers) < len(a.calls) {
		next := len(a.answers)
		count := slices.Index(a.methods[next:], subscriptionsMethod)
		if count == 0 {
			listed, err := e.listSubscriptions()
			if err != nil {
				return err
			}
			if a.subscriptions == nil {
				a.subscriptions = map[int]reply{}
			}
			a.subscriptions[next], a.answers = listed, append(a.answers, arcs.Answer{})
			continue
		}
		if count < 0 {
			count = len(a.calls) - next
		}
		answers, err := e.Service.Run(ctx, a.calls[next:next+count])
		if err != nil {
			return unavailable(err)
		}
		if next > 0 {
			answers = append(a.answers, answers...)
		}
		a.answers = answers
	}
	return nil
}

func (a *array) write(w http.ResponseWriter) {
	out := startReply(w, http.StatusOK, jsonType)
	defer out.finish()
	out.write("[")
	var r reply
	for i, m := range a.methods {
		if i > 0 {
			out.write(",")
		}
		switch answer := &a.answers[i]; {
		case answer.Err != nil:
			out.write(`{"` + errorMember + `":`)
			writeProblem(out, totalReached(answer.Err))
			out.write("}")
		case m == subscriptionsMethod:
			writeJSONReply(out, m, a.subscriptions[i])
		default:
			r = reply{results: r.results[:0], extras: r.extras[:0]}
			m.fill(&r, answer)
			writeJSONReply(out, m, r)
		}
		if out.failed {
			return
		}
	}
	out.write("]")
}
