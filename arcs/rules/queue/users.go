package queue

import (
	"hash/maphash"
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
)

// userIndex finds places by their user's name. It keeps only a hash of each name and
// chains the places that share one, which takes a fifth of the memory of a map of lists.
type userIndex struct {
	seed  maphash.Seed
	first map[uint32]paged.Ref
	// next has, at each place's ref, the place after it in its chain.
	next []paged.Ref
}

func (x *userIndex) hash(user string) uint32 { return uint32(maphash.String(x.seed, user)) }

// candidates yields all of a user's places, and now and then another user's.
func (x *userIndex) candidates(user string) iter.Seq[paged.Ref] {
	return func(yield func(paged.Ref) bool) {
		for place := x.first[x.hash(user)]; place != 0 && yield(place); {
			place = x.next[place]
		}
	}
}

func (x *userIndex) add(user string, place paged.Ref) {
	for len(x.next) <= int(place) {
		x.next = append(x.next, 0)
	}
	hash := x.hash(user)
	x.next[place], x.first[hash] = x.first[hash], place
}

func (x *userIndex) remove(user string, place paged.Ref) {
	hash := x.hash(user)
	switch before := x.first[hash]; {
	case before != place:
		for x.next[before] != place {
			before = x.next[before]
		}
		x.next[before] = x.next[place]
	case x.next[place] != 0:
		x.first[hash] = x.next[place]
	default:
		delete(x.first, hash)
	}
}
