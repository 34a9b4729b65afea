package protocol

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// call is one request as it is decoded. A codec chooses the method and sets
// arguments by name or position; the rules for them are the same for all.
type call struct {
	draft
	callbacks Callbacks
	// writer answers in the caller's protocol.
	writer replyWriter
	// array is set, and the draft is blank, if the request is an array of calls.
	array *array
	share share
	// The outcome is kept here to share the call's allocation.
	answer arcs.Answer
	reply  reply
}

// draft is the method and the arguments so far.
type draft struct {
	method  *method
	command arcs.Command
	// token is not yet hashed, since that needs the user.
	token string
	// from is the chunk at which a page of Progress starts.
	from  int32
	waits bool
	wait  time.Duration
	// seen and given have a bit for each position: an empty argument is seen,
	// and so cannot be repeated, but is not given.
	seen, given uint32
}

// choose sets the method.
func (c *call) choose(name string) error {
	name = strings.TrimSpace(name)
	for _, m := range methods {
		if m.Name == name {
			c.method, c.command.Op = m, m.op
			return nil
		}
	}
	names := make([]string, len(methods))
	for i, m := range methods {
		names[i] = m.Name
	}
	if name == "" {
		return fmt.Errorf("the call names no method: use one of %s", strings.Join(names, ", "))
	}
	return unknownName("method", name, names)
}

// position finds an argument of the method by its name.
func (c *call) position(name string) (int, error) {
	for position := range c.method.Arguments {
		if c.method.Arguments[position].Name == name {
			return position, nil
		}
	}
	if len(c.method.Arguments) == 0 {
		return 0, c.method.surplus()
	}
	return 0, unknownName(c.method.Name+" argument", name, namesOf(c.method.Arguments))
}

// set checks and stores the argument at a position.
func (c *call) set(position int, value string) error {
	a, bit := &c.method.Arguments[position], uint32(1)<<position
	if c.seen&bit != 0 {
		return repeated(a.Name)
	}
	c.seen |= bit
	if !a.verbatim {
		value = strings.TrimSpace(value)
	}
	if value == "" {
		return nil
	}
	c.given |= bit
	err := a.store(c, value)
	switch {
	case err == nil:
		return nil
	case a.private || errors.Is(err, rules.ErrTooLarge):
		return fmt.Errorf("%s %w", a.Name, err)
	default:
		return fmt.Errorf("%s %s %w", a.Name, quote(value), err)
	}
}

// complete follows the last argument. It reports the first required one that
// was not given.
func (c *call) complete() error {
	for position := range c.method.Arguments {
		if a := &c.method.Arguments[position]; !a.Optional && c.given&(1<<position) == 0 {
			return fmt.Errorf("%s needs %s, which is missing or empty", c.method.Name, a.Name)
		}
	}
	if c.token != "" {
		// The token is part of the body, which a call that waits must not keep alive.
		c.command.Token, c.token = rules.HashToken(c.command.Application, c.command.User, c.token), ""
	}
	if c.method.check != nil {
		return c.method.check(c)
	}
	return nil
}

// forRun gives the call as Service.Run takes it.
func (c *call) forRun() arcs.Call {
	if c.method == progressMethod {
		return arcs.Call{Command: c.command, Progress: &work.Query{Job: c.command.Work.Job, From: c.from}}
	}
	return arcs.Call{Command: c.command, Info: c.method == infoMethod}
}

func (m *method) surplus() error {
	if len(m.Arguments) == 0 {
		return fmt.Errorf("too many arguments: %s takes none", m.Name)
	}
	return fmt.Errorf("too many arguments: %s takes only %s", m.Name, strings.Join(namesOf(m.positional()), ", "))
}

func repeated(name string) error {
	return fmt.Errorf("%s is given more than once", name)
}

// refusedFor words an argument's error whose cause is a sentence of its own.
func refusedFor(cause error) error {
	return fmt.Errorf("is refused: %w", cause)
}

func unknownName(kind, name string, known []string) error {
	for _, candidate := range known {
		if strings.EqualFold(candidate, name) {
			return fmt.Errorf("unknown %s %s: did you mean %q?", kind, quote(name), candidate)
		}
	}
	return fmt.Errorf("unknown %s %s: use one of %s", kind, quote(name), strings.Join(known, ", "))
}
