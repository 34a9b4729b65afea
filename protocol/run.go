package protocol

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// run makes a checked call.
func (e *Endpoint) run(w http.ResponseWriter, r *http.Request, c *call) (reply, error) {
	var err error
	switch {
	case c.method == subscriptionsMethod:
		return e.listSubscriptions()
	case c.method == infoMethod, c.method == progressMethod:
		calls := []arcs.Call{c.forRun()}
		if err := c.share.takeForReplies(r.Context(), e.Service, calls); err != nil {
			return reply{}, err
		}
		var answers []arcs.Answer
		if answers, err = e.Service.Run(r.Context(), calls); err == nil {
			c.answer = answers[0]
		}
	case c.wait > 0:
		c.share.giveBack() // Waits have a limit of their own, and keep only their arguments.
		ctx, done := e.Waiting(w, r)
		defer done()
		c.answer.Result, err = e.Service.Wait(ctx, c.command, c.wait)
	default:
		c.answer.Result, err = e.Service.Do(r.Context(), c.command)
	}
	if err != nil {
		return reply{}, unavailable(err)
	}
	if errors.Is(c.answer.Err, rules.ErrDismissed) {
		return reply{}, &failure{status: http.StatusGone, cause: c.answer.Err.Error()}
	} else if c.answer.Err != nil {
		return reply{}, totalReached(c.answer.Err)
	}
	c.method.fill(&c.reply, &c.answer)
	return c.reply, nil
}

func (e *Endpoint) listSubscriptions() (reply, error) {
	subscriptions, err := e.Service.Subscriptions(e.Application)
	if err != nil {
		return reply{}, unavailable(err)
	}
	return subscriptionsReply(subscriptions), nil
}

func unavailable(err error) error {
	return &failure{status: http.StatusServiceUnavailable, cause: fmt.Sprint("service unavailable: ", err)}
}

func totalReached(err error) *failure {
	return &failure{status: http.StatusInsufficientStorage, cause: err.Error()}
}
