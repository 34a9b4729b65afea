package rules

import "hash/maphash"

// Names of the largest size, in the largest number, would take five gigabytes. So an
// application may have only so many long ones. Replay depends on these values.
const (
	usualNameBytes = 128
	maxLongNames   = 500_000
)

// nameIndex finds users or pools by name. It keeps only a hash of each name, which
// takes a third of the memory of a map of names.
type nameIndex struct {
	nameOf func(ref) string
	seed   maphash.Seed
	byHash map[uint32]ref
	// collided has the few names whose hash was already taken.
	collided map[string]ref
	// long counts the names of more than usualNameBytes.
	long int
}

func newNameIndex(nameOf func(ref) string) nameIndex {
	return nameIndex{nameOf, maphash.MakeSeed(), map[uint32]ref{}, map[string]ref{}, 0}
}

func (x *nameIndex) hash(name string) uint32 { return uint32(maphash.String(x.seed, name)) }

// find returns 0 for a name that is not there.
func (x *nameIndex) find(name string) ref {
	if found := x.byHash[x.hash(name)]; found != 0 && x.nameOf(found) == name {
		return found
	}
	return x.collided[name]
}

func (x *nameIndex) add(name string, record ref) {
	x.long += countIfLong(name)
	if hash := x.hash(name); x.byHash[hash] == 0 {
		x.byHash[hash] = record
	} else {
		x.collided[name] = record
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

// countIfLongAndNew returns 1 if adding the name would give the index one more long name.
func (x *nameIndex) countIfLongAndNew(name string) int {
	if countIfLong(name) == 0 || x.find(name) != 0 {
		return 0
	}
	return 1
}
