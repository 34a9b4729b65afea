package filter

import (
	"encoding/json"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/interpreter"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
)

// namespace holds the variables, since CEL has a "type" of its own at the top.
const namespace = "event"

func variable(attribute string) string { return namespace + "." + attribute }

var attributeTypes = map[string]*cel.Type{
	"id": cel.IntType, "time": cel.TimestampType, "type": cel.StringType, "application": cel.StringType,
	"user": cel.StringType, "resource": cel.StringType, "seat": cel.IntType, "fence": cel.IntType,
	"count": cel.IntType, "reason": cel.StringType, "data": cel.MapType(cel.StringType, cel.DynType),
}

// Attributes is an event as filters see it, for one goroutine.
type Attributes struct {
	Application string
	*events.Event
	// decoded is Data, once a filter has asked for it.
	decoded map[string]any
}

// Message is an event as subscribers get it, in JSON.
type Message struct {
	// Subscription is set in a callback.
	Subscription string          `json:"subscription,omitempty"`
	ID           uint64          `json:"id"`
	Time         time.Time       `json:"time"`
	Type         string          `json:"type"`
	Application  string          `json:"application"`
	User         string          `json:"user,omitempty"`
	Resource     string          `json:"resource,omitempty"`
	Seat         *int            `json:"seat,omitempty"`
	Fence        uint64          `json:"fence,omitempty"`
	Count        int32           `json:"count,omitempty"`
	Reason       string          `json:"reason,omitempty"`
	Data         json.RawMessage `json:"data,omitempty"`
}

// Missed is the notice that the events from First to Last are gone.
type Missed struct {
	Subscription string `json:"subscription,omitempty"`
	Type         string `json:"type"`
	Application  string `json:"application"`
	First        uint64 `json:"first"`
	Last         uint64 `json:"last"`
}

// NewMissed returns a notice with its Type set.
func NewMissed(application string, first, last uint64) Missed {
	return Missed{Type: "missed", Application: application, First: first, Last: last}
}

// Message returns the attributes that apply.
func (a *Attributes) Message() Message {
	m := Message{
		ID: a.ID, Time: a.time(), Type: a.Type, Application: a.Application, User: a.User,
		Resource: a.Resource, Fence: a.Fence, Count: a.Count, Reason: a.Reason, Data: json.RawMessage(a.Data),
	}
	if a.Fence != 0 {
		m.Seat = new(a.Seat)
	}
	return m
}

func (a *Attributes) time() time.Time { return time.UnixMilli(a.Time).UTC() }

// text returns an attribute that is a string, or "".
func (a *Attributes) text(name string) string {
	switch name {
	case "type":
		return a.Type
	case "application":
		return a.Application
	case "user":
		return a.User
	case "resource":
		return a.Resource
	case "reason":
		return a.Reason
	}
	return ""
}

type activation struct{ *Attributes }

func (activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	switch name = strings.TrimPrefix(name, namespace+"."); name {
	case "id":
		return int64(a.ID), true
	case "time":
		return a.time(), true
	case "seat":
		return a.Seat, a.Fence != 0
	case "fence":
		return int64(a.Fence), a.Fence != 0
	case "count":
		return int64(a.Count), a.Count != 0
	case "data":
		return a.data()
	}
	text := a.text(name)
	return text, text != ""
}

func (a *Attributes) data() (map[string]any, bool) {
	present := a.decoded != nil || a.Data != "" && json.Unmarshal([]byte(a.Data), &a.decoded) == nil
	return a.decoded, present
}
