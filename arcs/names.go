package arcs

import "hash/maphash"

// nameIndex finds users or pools by name, in a third of the memory of a map of names.
type nameIndex struct {
	nameOf func(slot) string
	seed   maphash.Seed
	byHash map[uint32]slot
	// collided has the few names whose hash was taken.
	collided map[string]slot
}

func newNameIndex(nameOf func(slot) string) nameIndex {
	return nameIndex{nameOf, maphash.MakeSeed(), map[uint32]slot{}, map[string]slot{}}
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
	if hash := x.hash(name); x.byHash[hash] == 0 {
		x.byHash[hash] = s
	} else {
		x.collided[name] = s
	}
}

func (x *nameIndex) remove(name string) {
	if x.collided[name] != 0 {
		delete(x.collided, name)
	} else {
		delete(x.byHash, x.hash(name))
	}
}
