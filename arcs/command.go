package arcs

import (
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// Command is one change to one application. The tags are its stored form, and a new field
// also needs a line in record/command.go.
type Command struct {
	Op          Op     `cbor:"1,keyasint"`
	Application string `cbor:"2,keyasint"`

	// These are for the lease rules, and rules.Args describes them.
	User     string `cbor:"3,keyasint"`
	Resource string `cbor:"4,keyasint,omitempty"`
	rules.Terms
	rules.Reporting
	Given    rules.Given  `cbor:"5,keyasint,omitempty"`
	Data     string       `cbor:"8,keyasint,omitempty"`
	Limits   rules.Limits `cbor:"9,keyasint,omitzero"`
	Queue    bool         `cbor:"11,keyasint,omitempty"`
	Priority int32        `cbor:"12,keyasint,omitempty"`
	Fence    uint64       `cbor:"14,keyasint,omitempty"`
	At       clock.Time   `cbor:"15,keyasint,omitempty"`
	Reason   rules.Reason `cbor:"16,keyasint,omitempty"`
	Allow    bool         `cbor:"17,keyasint,omitempty"`
	Token    string       `cbor:"18,keyasint,omitempty"`
	Ceiling  int32        `cbor:"22,keyasint,omitempty"`
	Count    int32        `cbor:"46,keyasint,omitempty"`
	Node     uint64       `cbor:"23,keyasint,omitempty"`

	Page *rules.PageArgs `cbor:"24,keyasint,omitempty"`

	// These are for those who have no seat at a gate, and rules.Args describes them too.
	Policy   *rules.Policy `cbor:"32,keyasint,omitempty"`
	ThereFor clock.Time    `cbor:"33,keyasint,omitempty"`
	Address  uint64        `cbor:"34,keyasint,omitempty"`
	Lot      uint32        `cbor:"35,keyasint,omitempty"`
	// Roll is nil unless the operation is KeepPlaces.
	Roll *Roll `cbor:"36,keyasint,omitempty"`

	// These are for the extensions. Each is nil unless the operation is that extension's.
	Feed *events.Args   `cbor:"19,keyasint,omitempty"`
	Mail *messages.Args `cbor:"20,keyasint,omitempty"`
	Work *work.Args     `cbor:"21,keyasint,omitempty"`
	Edit *edits.Args    `cbor:"28,keyasint,omitempty"`

	// Control is set in an operator's command, and Settings in a Configure.
	Control  *controls.Args `cbor:"40,keyasint,omitempty"`
	Settings *Settings      `cbor:"44,keyasint,omitempty"`
}

// Args returns the arguments that are for the lease rules.
func (c *Command) Args() *rules.Args {
	return &rules.Args{
		Reporting: c.Reporting,

		User: c.User, Resource: c.Resource, Terms: c.Terms, Given: c.Given, Data: c.Data, Limits: c.Limits,
		Queue: c.Queue, Priority: c.Priority, Fence: c.Fence, At: c.At, Reason: c.Reason, Allow: c.Allow,
		Token: c.Token, Ceiling: c.Ceiling, Count: c.Count, Node: c.Node,
		Policy: c.Policy, ThereFor: c.ThereFor, Address: c.Address, Lot: c.Lot,
		Page: c.Page,
	}
}

// StoredBytes is an upper bound on the command's size in a batch.
func (c *Command) StoredBytes() int {
	const withoutText = 192
	return withoutText + len(c.Application) + len(c.User) + len(c.Resource) + len(c.Gate) + len(c.Data) + len(c.Token) +
		len(c.Group) + c.Control.Bytes() + c.Settings.bytes() +
		c.Feed.Bytes() + c.Mail.Bytes() + c.Work.Bytes() + c.waitingBytes()
}

// Key names a user's lease or place, or with no resource, the user's session.
type Key struct{ Application, User, Resource string }

// Key returns what the command is about.
func (c *Command) Key() Key { return Key{c.Application, c.User, c.Resource} }

// Command returns a command about the key, with no other arguments.
func (k Key) Command(op Op) Command {
	return Command{Op: op, Application: k.Application, User: k.User, Resource: k.Resource}
}

// Result is the outcome of a Command.
type Result struct {
	rules.Decision
	// Mail and Work have the rest of what those extensions answer, and may be nil.
	Mail *messages.Answer
	Work *work.Answer
}

// Call is one of an array of the API's calls. It is a command, unless Info or Progress
// makes it a reading. An Info uses the command's application, user, resource and token.
type Call struct {
	Command
	Info     bool
	Progress *work.Query
}

// Answer is the outcome of a Call.
type Answer struct {
	Result
	Report rules.Report
	// Progress is nil if there is no such job.
	Progress *work.Progress
}

// Event is one change in one application. The extensions use the type Offered too, to
// wake calls that wait: with no resource for a user's mail, and with no user for a job.
type Event struct {
	rules.Event
	Application string
	// Group is one of a bounded set of names under which metrics count the event.
	Group string
}

// Key returns what the event is about.
func (e *Event) Key() Key { return Key{e.Application, e.User, e.Resource} }
