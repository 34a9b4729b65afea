package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// call is one request as it is decoded. A codec chooses the method and sets
// arguments by name or position; the rules for them are the same for all.
type call struct {
	method  *method
	command arcs.Command
	// writer answers in the caller's protocol.
	writer replyWriter
	// seen and given have a bit for each position: an empty argument is seen,
	// and so cannot be repeated, but is not given.
	seen, given uint32
}

// choose sets the method.
func (c *call) choose(name string) error {
	name = strings.TrimSpace(name)
	for _, m := range methods {
		if m.Name == name {
			c.method = m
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
	position := slices.IndexFunc(c.method.Arguments, func(a argument) bool { return a.Name == name })
	if position < 0 {
		return 0, unknownName(c.method.Name+" argument", name, c.method.argumentNames())
	}
	return position, nil
}

// set checks and stores the argument at a position.
func (c *call) set(position int, value string) error {
	if position >= len(c.method.Arguments) {
		return c.method.surplus()
	}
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
	case a.verbatim || errors.Is(err, arcs.ErrTooLarge):
		return fmt.Errorf("%s %w", a.Name, err)
	default:
		return fmt.Errorf("%s %s %w", a.Name, quote(value), err)
	}
}

// checkComplete reports the first required argument that was not given.
func (c *call) checkComplete() error {
	for position, a := range c.method.Arguments {
		if !a.Optional && c.given&(1<<position) == 0 {
			return fmt.Errorf("%s needs %s, which is missing or empty", c.method.Name, a.Name)
		}
	}
	return nil
}

func (m *method) argumentNames() []string {
	names := make([]string, len(m.Arguments))
	for i, a := range m.Arguments {
		names[i] = a.Name
	}
	return names
}

func (m *method) surplus() error {
	return fmt.Errorf("too many arguments: %s takes only %s", m.Name, strings.Join(m.argumentNames(), ", "))
}

func repeated(name string) error {
	return fmt.Errorf("%s is given more than once", name)
}

func unknownName(kind, name string, known []string) error {
	for _, candidate := range known {
		if strings.EqualFold(candidate, name) {
			return fmt.Errorf("unknown %s %s: did you mean %q?", kind, quote(name), candidate)
		}
	}
	return fmt.Errorf("unknown %s %s: use one of %s", kind, quote(name), strings.Join(known, ", "))
}
