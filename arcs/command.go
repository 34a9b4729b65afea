// Package arcs holds the lease rules: a deterministic state machine with no
// I/O, clock or HTTP. The same commands at the same times always give the same
// results, so every reader of one log reaches one state.
package arcs

import (
	"cmp"
	"math"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

// Op says what a Command does. The numbers are stored, so they never change.
type Op uint8

// The operations. Info is a read (see State.Report) followed by a CheckIn.
const (
	Begin   Op = 1
	Bind    Op = 2
	Release Op = 3
	CheckIn Op = 4
	End     Op = 5
	// Enter is a request at a gate: it takes a seat, or keeps the user's own.
	Enter Op = 6
	// Renew records traffic on a seat that a gate holds. It never takes one.
	Renew Op = 7
	// Takeover is an Enter that may displace the longest-idle gate's seat.
	Takeover Op = 8
	// Leave gives up a gate's seat, but not what Bind holds.
	Leave Op = 9
	// Wait keeps a place in the queue, or with Queue takes one. It takes no seat.
	Wait Op = 10
	// Unqueue gives up a place, or with no resource all the user's places.
	Unqueue Op = 11
	// Seen records exactly when a seat's last request was. It moves no deadline.
	Seen Op = 12
	// Resize gives all who wait through a gate its new capacity.
	Resize Op = 13
	// Refuse tells the usage history of a refusal that needed no other record.
	Refuse Op = 14
	// These take a Command.Feed.
	Subscribe   Op = 15
	Unsubscribe Op = 16
	Publish     Op = 17
	// Deliver records progress, and with a Node asks for the right to deliver.
	Deliver Op = 18
	// Ask and Reply take a Command.Mail.
	Ask      Op = 19
	Requests Op = 20
	Reply    Op = 21
	// These take a Command.Work.
	Save    Op = 22
	Load    Op = 23
	Finish  Op = 24
	Submit  Op = 25
	Claim   Op = 26
	Discard Op = 27
	// Forget is an operator's deletion of a resource's saved state.
	Forget Op = 28
	// Depart is a cluster's Leave: the seat goes once no node has requests on it.
	// With a Node, it also says that this node has none.
	Depart Op = 29
	// Drained says that a Node has no more requests on a seat that is departing.
	Drained Op = 30
)

// Known reports whether this version has the operation.
func (o Op) Known() bool { return o >= Begin && o <= Drained }

// byUser reports whether the operation is a call that a user makes through the API.
func (o Op) byUser() bool {
	switch o {
	case Begin, Bind, Release, CheckIn, End, Ask, Requests, Reply, Save, Load, Finish, Claim:
		return true
	default:
		return false
	}
}

// Unlimited is the capacity of a gate that admits everyone. In a Bind, 0 says that.
const Unlimited = math.MaxInt32

// Command is one change to one application. The tags are its stored form.
type Command struct {
	Op          Op     `cbor:"1,keyasint"`
	Application string `cbor:"2,keyasint"`
	User        string `cbor:"3,keyasint"`
	Resource    string `cbor:"4,keyasint,omitempty"`
	// Given says which optional arguments of Begin and Bind are present.
	Given Given `cbor:"5,keyasint,omitempty"`
	// Threshold is in seconds, finite and not negative. 0 is never.
	Threshold float64 `cbor:"6,keyasint,omitempty"`
	// Capacity in a Bind is 0 for unlimited and negative to impose it on
	// others. At a gate, 0 admits nobody new.
	Capacity int32  `cbor:"7,keyasint,omitempty"`
	Data     string `cbor:"8,keyasint,omitempty"`
	Limits   Limits `cbor:"9,keyasint,omitzero"`

	// Gate is the gate's resource as its config writes it, placeholders and all.
	Gate string `cbor:"10,keyasint,omitempty"`
	// Queue gives a user who is refused a place, by Priority, higher first. In a
	// Bind or a Claim it says that the caller waits, and may leave before it hears.
	Queue    bool  `cbor:"11,keyasint,omitempty"`
	Priority int32 `cbor:"12,keyasint,omitempty"`
	// Allow says that the gate passes a user who is refused, without a seat.
	Allow bool `cbor:"17,keyasint,omitempty"`
	// MaxHold is the seconds after which a seat gives way to the queue. 0 is never.
	MaxHold float64 `cbor:"13,keyasint,omitempty"`
	// Fence limits a command about a binding to that grant.
	Fence uint64 `cbor:"14,keyasint,omitempty"`
	// At is the time that Seen records.
	At Time `cbor:"15,keyasint,omitempty"`
	// Token is from HashToken. Begin sets it for a session that has none.
	Token string          `cbor:"18,keyasint,omitempty"`
	Feed  *events.Request `cbor:"19,keyasint,omitempty"`
	Mail  *messages.Note  `cbor:"20,keyasint,omitempty"`
	Work  *work.Request   `cbor:"21,keyasint,omitempty"`
	// Reason says why a user leaves. ReasonOperator makes a Release or an End an
	// operator's, which is no activity of the user's and reaches those who wait.
	Reason Reason `cbor:"16,keyasint,omitempty"`
	// Ceiling is the capacity that the config fixes for a Bind's resource, if Given has it.
	Ceiling int32 `cbor:"22,keyasint,omitempty"`
	// Node is the node of a cluster that serves a gate's request.
	Node uint64 `cbor:"23,keyasint,omitempty"`
}

func (c *Command) work() *work.Request {
	if c.Work == nil {
		return new(work.Request)
	}
	return c.Work
}

// Given is a set of optional arguments.
type Given uint8

// The optional arguments.
const (
	GivenThreshold Given = 1 << iota
	GivenCapacity
	GivenData
	GivenCeiling
)

// Has reports whether the argument is present.
func (g Given) Has(argument Given) bool { return g&argument != 0 }

// Limits bound one application. They travel in each command so that nodes with
// different configs still agree. A zero field means its default.
type Limits struct {
	Users        int `cbor:"1,keyasint,omitempty"`
	UserBindings int `cbor:"2,keyasint,omitempty"`
	Bindings     int `cbor:"3,keyasint,omitempty"`
	DataBytes    int `cbor:"4,keyasint,omitempty"`
	Places       int `cbor:"5,keyasint,omitempty"`
	// The rest keep one gate, or one of its users, from using up the application.
	GateSeats  int `cbor:"6,keyasint,omitempty"`
	GatePlaces int `cbor:"7,keyasint,omitempty"`
	UserSeats  int `cbor:"8,keyasint,omitempty"`
	UserPlaces int `cbor:"9,keyasint,omitempty"`
}

// The default limits. Stored commands rely on them, so they never change.
const (
	DefaultMaxUsers        = 1_000_000
	DefaultMaxUserBindings = 10_000
	DefaultMaxBindings     = 4_000_000
	DefaultMaxDataBytes    = 256 << 20
	DefaultMaxPlaces       = 200_000
	DefaultMaxGatePlaces   = 150_000
	DefaultMaxUserSeats    = 256
	DefaultMaxUserPlaces   = 32
)

func (l Limits) withDefaults() Limits {
	return Limits{
		Users:        cmp.Or(l.Users, DefaultMaxUsers),
		UserBindings: cmp.Or(l.UserBindings, DefaultMaxUserBindings),
		Bindings:     cmp.Or(l.Bindings, DefaultMaxBindings),
		DataBytes:    cmp.Or(l.DataBytes, DefaultMaxDataBytes),
		Places:       cmp.Or(l.Places, DefaultMaxPlaces),
		GateSeats:    cmp.Or(l.GateSeats, Unlimited),
		GatePlaces:   cmp.Or(l.GatePlaces, DefaultMaxGatePlaces),
		UserSeats:    cmp.Or(l.UserSeats, DefaultMaxUserSeats),
		UserPlaces:   cmp.Or(l.UserPlaces, DefaultMaxUserPlaces),
	}
}

// Code is the number that the API answers with.
type Code int8

// The result codes.
const (
	WrongToken Code = -2
	NoSuchUser Code = -1
	Refused    Code = 0
	Success    Code = 1
)

// ErrLimit marks a command that would pass one of the stated totals.
var ErrLimit = limit.Err

// Call is one of an array of the API's calls: a command, or if Info is set, a
// reading for the command's application, user, resource and token, or if
// Progress is, a reading of one of that application's jobs.
type Call struct {
	Command
	Info     bool
	Progress *work.Query
}

// Answer is the outcome of a Call.
type Answer struct {
	Result
	Report Report
	// Progress is nil if there is no such job.
	Progress *work.Progress
}

// Result is the outcome of a Command.
type Result struct {
	Code Code
	// Fence and Seat describe the binding after a successful Bind or Enter.
	Fence uint64
	Seat  int
	// WalkedIn says that an Enter took its seat just now, without queueing for it.
	WalkedIn bool
	// Mail and Work have the rest of what those commands answer, and may be nil.
	Mail *messages.Answer
	Work *work.Answer
	// Err wraps ErrLimit when a total stopped the command. Code is then Refused.
	Err error
}
