package events

import "crypto/sha256"

// RememberedPublications is how many of the latest IDs are recognised as repeats. Replay depends
// on this value.
const RememberedPublications = 100_000

// Digest stands for a publication's ID, whatever its length.
type Digest [16]byte

type publications struct {
	// order is only added to and cut at the front, so snapshots can share it.
	order []Digest
	known map[Digest]bool
}

// Publish adds the caller's event, unless its ID has been published.
func (f *Feed) Publish(r *Args, wall int64) {
	if r.ID != "" {
		sum := sha256.Sum256([]byte(r.ID))
		if !f.remember(Digest(sum[:])) {
			return
		}
	}
	f.Add(Event{Time: wall, Type: Published, Data: r.Data})
}

// remember reports whether the digest is new.
func (p *publications) remember(d Digest) bool {
	if p.known[d] {
		return false
	}
	if p.known == nil {
		p.known = map[Digest]bool{}
	}
	p.order, p.known[d] = append(p.order, d), true
	if len(p.order) > RememberedPublications {
		delete(p.known, p.order[0])
		p.order = p.order[1:]
	}
	return true
}
