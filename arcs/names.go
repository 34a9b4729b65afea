package arcs

import (
	"fmt"
	"hash/maphash"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
)

// Users and resources at their limits could have five gigabytes of names, so an
// application has only so many that are longer than usual.
const (
	usualNameBytes = 128
	maxLongNames   = 500_000
)

// nameIndex finds users or pools by name, in a third of the memory of a map of names.
type nameIndex struct {
	nameOf func(slot) string
	seed   maphash.Seed
	byHash map[uint32]slot
	// collided has the few names whose hash was taken.
	collided map[string]slot
	long     int
}

func newNameIndex(nameOf func(slot) string) nameIndex {
	return nameIndex{nameOf, maphash.MakeSeed(), map[uint32]slot{}, map[string]slot{}, 0}
}

func (x *nameIndex) hash(name string) uint32 { return uint32(maphash.String(x.seed, name)) }

// find returns 0 for a name that is not there.
func (x *nameIndex) find(name string) slot {
	if s := x.byHash[x.hash(name)]; s != 0 && x.nameOf(s) == name {
		return s
	}
	return x.collided[name]
}

func (x *nameIndex) add(name string, s slot) {
	x.long += countIfLong(name)
	if hash := x.hash(name); x.byHash[hash] == 0 {
		x.byHash[hash] = s
	} else {
		x.collided[name] = s
	}
}

func (x *nameIndex) remove(name string) {
	x.long -= countIfLong(name)
	if x.collided[name] != 0 {
		delete(x.collided, name)
	} else {
		delete(x.byHash, x.hash(name))
	}
}

func countIfLong(name string) int { return min(len(name)/(usualNameBytes+1), 1) }

// adds counts the long names that the index would gain with this one.
func (x *nameIndex) adds(name string) int {
	if countIfLong(name) == 0 || x.find(name) != 0 {
		return 0
	}
	return 1
}

// roomForNames refuses only new long names, so that they cannot keep others out.
func (a *application) roomForNames(c *Command) error {
	added := a.userByName.adds(c.User) + a.poolByName.adds(c.Resource)
	if added > 0 && a.userByName.long+a.poolByName.long+added > maxLongNames {
		return limit.Reached("an application", maxLongNames, fmt.Sprintf("names of over %d bytes", usualNameBytes))
	}
	return nil
}
