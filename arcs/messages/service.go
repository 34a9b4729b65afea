package messages

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Service runs Ask, Requests and Reply for one application. Each of them is activity
// in the caller's session.
type Service struct {
	Box    Box
	leases *rules.Leases
	feed   *events.Feed
	wake   func(user string)
}

// NewService returns a service with an empty Box. It calls wake for a user whose
// waiting call may now have an answer.
func NewService(leases *rules.Leases, feed *events.Feed, wake func(user string)) *Service {
	return &Service{leases: leases, feed: feed, wake: wake}
}

// question is the data of an asked event. The event's own user is the one who is asked.
type question struct {
	RequestID        uint64
	FromUserID, Text string
}

func (s *Service) now() time.Duration { return time.Duration(s.leases.Now().Time) }

func (s *Service) knows(user string) bool { return s.leases.View(s.leases.Now()).HasUser(user) }

// Ask makes a request of another user, or with an ID, looks for the reply to an earlier one.
// It is no activity of the user who is asked, or asking would keep a dead holder's lease alive.
func (s *Service) Ask(caller *rules.Args, args *Args) (rules.Decision, *Answer) {
	switch {
	case s.leases.CheckIn(caller).Code != rules.Success:
		return rules.Decision{Code: rules.NoSuchUser}, nil
	case args == nil:
		return rules.Decision{Code: rules.Refused}, nil
	case args.ID != 0:
		return s.listen(caller.User, args)
	case !s.knows(args.To):
		return rules.Decision{Code: rules.NoSuchUser}, nil
	}
	id, err := s.Box.Ask(caller.User, args, s.now(), s.leases.TextRoom(caller.Limits))
	if err != nil {
		return rules.Decision{Err: err}, nil
	}
	data, _ := json.Marshal(question{id, caller.User, args.Text}) // Numbers and strings cannot fail.
	s.feed.Add(events.Event{Time: int64(s.leases.Now().Wall), Type: events.Asked, User: strings.Clone(args.To), Data: string(data)})
	s.wake(args.To)
	return rules.Decision{Code: rules.Refused}, &Answer{ID: id}
}

func (s *Service) listen(asker string, args *Args) (rules.Decision, *Answer) {
	answer, answered := s.Box.Listen(asker, args, s.now())
	if !answered && !s.knows(args.To) {
		return rules.Decision{Code: rules.NoSuchUser}, nil
	}
	return rules.SuccessIf(answered), &answer
}

// Requests returns the unanswered requests to the caller.
func (s *Service) Requests(caller *rules.Args, _ *Args) (rules.Decision, *Answer) {
	decision := s.leases.CheckIn(caller)
	if decision.Code != rules.Success {
		return decision, nil
	}
	return decision, &Answer{Requests: s.Box.Received(caller.User)}
}

// Reply answers a request to the caller. It succeeds if the asker is still waiting.
func (s *Service) Reply(caller *rules.Args, args *Args) (rules.Decision, *Answer) {
	switch {
	case s.leases.CheckIn(caller).Code != rules.Success:
		return rules.Decision{Code: rules.NoSuchUser}, nil
	case args == nil:
		return rules.Decision{Code: rules.Refused}, nil
	}
	asker, err := s.Box.Reply(caller.User, args, s.now(), s.leases.TextRoom(caller.Limits))
	if asker == "" {
		return rules.Decision{Code: rules.Refused, Err: err}, nil
	}
	s.wake(asker)
	return rules.Decision{Code: rules.Success}, nil
}

// UserLeft drops the requests from and to a user, and wakes those who were waiting for its replies.
func (s *Service) UserLeft(user string) {
	for _, asker := range s.Box.End(user) {
		s.wake(asker)
	}
}
