package arcs

import (
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Roll lists waiters who have been heard from, so that one command keeps the places of
// thousands. The tags are its stored form.
type Roll struct {
	Users []string `cbor:"1,keyasint"`
	// Seconds has, for each of the users, how long it is there from now.
	Seconds []uint16 `cbor:"2,keyasint"`
}

// These are more than a command's policy and the fields beside it, and an entry of a roll
// apart from its name, take when stored.
const (
	policyBytes    = 96
	rollEntryBytes = 8
)

func (c *Command) waitingBytes() (bytes int) {
	if c.Policy != nil {
		bytes += policyBytes
	}
	if c.Roll != nil {
		for _, user := range c.Roll.Users {
			bytes += len(user) + rollEntryBytes
		}
	}
	return bytes
}

// keepPlaces is a KeepPlace for each user of a roll. It gives nobody a new place.
func keepPlaces(a *application, args *arguments) Result {
	if roll := args.roll; roll != nil {
		for i := range min(len(roll.Users), len(roll.Seconds)) {
			args.lease.User, args.lease.Queue = roll.Users[i], false
			args.lease.ThereFor = clock.Time(roll.Seconds[i]) * clock.Time(time.Second)
			// The command has one random lot. Steps of the golden ratio spread it over any users who need one.
			args.lease.Lot += 0x9E3779B9
			keepPlace(a, args)
		}
	}
	return Result{}
}
