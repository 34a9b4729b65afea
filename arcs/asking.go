package arcs

import (
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
)

// question is the data of an asked event, whose user is the one who is asked.
type question struct {
	RequestID        uint64
	FromUserID, Text string
}

// applyToMail runs Ask, Requests or Reply.
func (a *application) applyToMail(c *Command) Result {
	if a.checkIn(c).Code != Success {
		return Result{Code: NoSuchUser}
	}
	switch {
	case c.Op == Requests:
		return Result{Code: Success, Mail: &messages.Answer{Requests: a.mail.Received(c.User)}}
	case c.Mail == nil:
		return Result{Code: Refused}
	case c.Op == Reply:
		return a.reply(c)
	case c.Mail.ID != 0:
		return a.listen(c)
	}
	return a.ask(c)
}

// ask is no activity of the one who is asked, or asking would keep a dead holder's lease alive.
func (a *application) ask(c *Command) Result {
	to := c.Mail.To
	if a.userByName.find(to) == 0 {
		return Result{Code: NoSuchUser}
	}
	id, err := a.mail.Ask(c.User, c.Mail, time.Duration(a.state.now), a.room(c))
	if err != nil {
		return Result{Err: err}
	}
	a.feed.Add(events.Event{
		Time: int64(a.state.wall), Type: events.Asked, User: strings.Clone(to), Data: dataOf(question{id, c.User, c.Mail.Text}),
	})
	a.nudge(to, "")
	return Result{Code: Refused, Mail: &messages.Answer{ID: id}}
}

func (a *application) listen(c *Command) Result {
	answer, answered := a.mail.Listen(c.User, c.Mail, time.Duration(a.state.now))
	switch {
	case answered:
		return Result{Code: Success, Mail: &answer}
	case a.userByName.find(c.Mail.To) == 0:
		return Result{Code: NoSuchUser}
	}
	return Result{Code: Refused, Mail: &answer}
}

func (a *application) reply(c *Command) Result {
	waiter, err := a.mail.Reply(c.User, c.Mail, time.Duration(a.state.now), a.room(c))
	if waiter == "" {
		return Result{Code: Refused, Err: err}
	}
	a.nudge(waiter, "")
	return Result{Code: Success}
}

// endMail follows the end of a session, or of a user that only gates knew.
func (a *application) endMail(userName string) {
	for _, asker := range a.mail.End(userName) {
		a.nudge(asker, "")
	}
}
