package caddymodule

import (
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"

	"github.com/caddy-arcs/caddy-arcs/arcs/alerts"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const eventPrefix = "arcs."

var eventTypes = []rules.EventType{rules.Began, rules.Ended, rules.Bound, rules.Released, rules.Evicted, rules.Queued, events.Refused, events.Asked, events.Finished, events.Published, alerts.LongWait, alerts.QueueCleared}

// emitter passes events to one config's event system. It does so as a
// subscription, which makes one node emit each event, and bounds the backlog.
type emitter struct {
	ctx caddy.Context
	bus *caddyevents.App
}

// webhooks has that subscription if anything listens, which is known once the config has started.
func (e emitter) webhooks() []delivery.Webhook {
	var wanted []string
	for _, kind := range eventTypes {
		if e.bus.ShouldEmit(eventPrefix + string(kind)) {
			wanted = append(wanted, strconv.Quote(string(kind)))
		}
	}
	if wanted == nil {
		return nil
	}
	return []delivery.Webhook{{ID: "caddy-events", Label: "caddy:events", Filter: "type in [" + strings.Join(wanted, ", ") + "]", Handle: e.emit}}
}

// emit fails if the config has ended, since Caddy then skips the handlers.
func (e emitter) emit(parcel delivery.Parcel) error {
	if m := parcel.Missed; m != nil {
		e.bus.Emit(e.ctx, eventPrefix+m.Type, map[string]any{"type": m.Type, "application": m.Application, "first": m.First, "last": m.Last})
		return e.ctx.Err()
	}
	m := parcel.Event
	data := map[string]any{"id": m.ID, "time": m.Time, "type": m.Type, "application": m.Application}
	for name, text := range map[string]string{"user": m.User, "resource": m.Resource, "reason": m.Reason} {
		if text != "" {
			data[name] = text
		}
	}
	if m.Seat != nil {
		data["seat"], data["fence"] = *m.Seat, m.Fence
	}
	if m.Count != 0 {
		data["count"] = m.Count
	}
	if len(m.Data) > 0 {
		data["data"] = unlogged(m.Data)
	}
	e.bus.Emit(e.ctx, eventPrefix+m.Type, data)
	return e.ctx.Err()
}

// unlogged is text that placeholders give, and that Caddy's debug log does not.
type unlogged string

func (u unlogged) String() string { return string(u) }

// MarshalText is what the log uses.
func (unlogged) MarshalText() ([]byte, error) { return []byte("REDACTED"), nil }
