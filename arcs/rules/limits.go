package rules

import (
	"cmp"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
)

// ErrLimit marks a command that would pass one of the stated limits.
var ErrLimit = limit.Err

// Limits bound one application. Each command carries them, so that nodes with
// different configs still decide alike. A zero field means its default. The tags
// are their stored form.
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

// The default limits. Replay depends on these values, since a stored command leaves a default out.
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
