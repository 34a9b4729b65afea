package usage

import (
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/paged"
	"github.com/caddy-arcs/caddy-arcs/arcs/internal/ranked"
)

const (
	// An episode stays open for episodeLinger after its demand has ended. So someone who keeps
	// trying counts as one person, however short the threshold. Replay depends on these values.
	episodeLinger = 2 * time.Minute
	// People beyond these numbers are not counted.
	maxEpisodes     = 200_000
	maxUserEpisodes = 32
)

// Episode is one person wanting one resource, from a first refusal until they
// get it or give up. The tags are its stored form.
type Episode struct {
	User     string `cbor:"1,keyasint"`
	Resource string `cbor:"2,keyasint"`
	Number   uint64 `cbor:"3,keyasint"`
	// Until is when the person stops counting as demand. After that the episode is Lapsed, and Until
	// is when it ends.
	Until  time.Duration `cbor:"4,keyasint"`
	Lapsed bool          `cbor:"5,keyasint,omitempty"`
	// Counted says that the resource has a series of its own, whose demand this adds to.
	Counted bool `cbor:"6,keyasint,omitempty"`
	// ExtraUnits is how many the person wants beyond the first.
	ExtraUnits int32 `cbor:"46,keyasint,omitempty"`
}

func (e *Episode) entry(ref paged.Ref) ranked.Entry {
	return ranked.Entry{Key: int64(e.Until), Tie: e.Number, Ref: ref}
}

type demand struct {
	episodes paged.Table[Episode]
	byUser   map[string][]paged.Ref
	byUntil  ranked.Set
}

func (d *demand) find(user, resource string) paged.Ref {
	for _, ref := range d.byUser[user] {
		if d.episodes.At(ref).Resource == resource {
			return ref
		}
	}
	return 0
}

func (d *demand) hasRoom(user string) bool {
	return d.episodes.Len() < maxEpisodes && len(d.byUser[user]) < maxUserEpisodes
}

// Refused records that a person wants a resource, and reports whether that begins an episode. The
// person counts as demand for the given time from now. Passed says that the gate let them in
// without a seat. The caller then calls Observe for the pool.
func (h *History) Refused(s *Series, user, resource string, extraUnits int32, lasting time.Duration, passed bool) (began bool) {
	until := h.clock.Now + lasting
	if ref := h.find(user, resource); ref != 0 {
		h.changeEpisode(ref, func(e *Episode) { e.Until, e.Lapsed, e.Counted, e.ExtraUnits = until, false, !s.Rest, extraUnits })
	} else if h.hasRoom(user) {
		s.Open.Refused++
		if passed {
			s.Open.Passed++
		}
		h.clock.LastEpisode++
		h.insertEpisode(Episode{User: strings.Clone(user), Resource: strings.Clone(resource), Number: h.clock.LastEpisode, Until: until, Counted: !s.Rest, ExtraUnits: extraUnits})
		return true
	}
	return false
}

// Stale reports whether another refusal is worth recording. Most are not.
func (h *History) Stale(user, resource string, lasting, at time.Duration) bool {
	ref := h.find(user, resource)
	if ref == 0 {
		return h.hasRoom(user)
	}
	e := h.episodes.At(ref)
	return e.Lapsed || at+lasting-e.Until > max(lasting/20, time.Second)
}

// Granted ends the episode of a person who got the resource.
func (h *History) Granted(user, resource string) {
	if ref := h.find(user, resource); ref != 0 {
		h.removeEpisode(ref)
	}
}

// GaveUp ends a person's demand for a resource, or for every resource if none is named. The
// episode stays open a while, since many programs end their session between tries.
func (h *History) GaveUp(user, resource string) {
	for _, ref := range h.byUser[user] {
		if e := h.episodes.At(ref); !e.Lapsed && (resource == "" || e.Resource == resource) {
			h.lapse(ref, h.clock.Now)
		}
	}
}

// Wants reports whether GaveUp could change anything for the user.
func (h *History) Wants(user string) bool {
	return slices.ContainsFunc(h.byUser[user], func(ref paged.Ref) bool { return !h.episodes.At(ref).Lapsed })
}

func (h *History) lapse(ref paged.Ref, at time.Duration) {
	h.changeEpisode(ref, func(e *Episode) { e.Until, e.Lapsed = at+episodeLinger, true })
}

func (h *History) expireEpisodes(at time.Duration) {
	for first, ok := h.byUntil.At(0); ok && first.Key < int64(at); first, ok = h.byUntil.At(0) {
		if h.episodes.At(first.Ref).Lapsed {
			h.removeEpisode(first.Ref)
		} else {
			h.lapse(first.Ref, time.Duration(first.Key))
		}
	}
}

func (h *History) insertEpisode(e Episode) {
	if h.byUser == nil {
		h.byUser = map[string][]paged.Ref{}
	}
	ref := h.episodes.Add(e)
	h.byUser[e.User] = append(h.byUser[e.User], ref)
	h.index(ref)
}

func (h *History) changeEpisode(ref paged.Ref, change func(*Episode)) {
	h.unindex(ref)
	change(h.episodes.At(ref))
	h.index(ref)
}

func (h *History) removeEpisode(ref paged.Ref) {
	h.unindex(ref)
	user := h.episodes.At(ref).User
	h.byUser[user] = slices.DeleteFunc(h.byUser[user], func(other paged.Ref) bool { return other == ref })
	if len(h.byUser[user]) == 0 {
		delete(h.byUser, user)
	}
	h.episodes.Remove(ref)
}

func (h *History) index(ref paged.Ref) {
	e := h.episodes.At(ref)
	h.byUntil.Add(e.entry(ref))
	if s := h.Find(e.Resource); s != nil && e.Counted && !e.Lapsed {
		s.wanting += 1 + e.ExtraUnits
	}
}

func (h *History) unindex(ref paged.Ref) {
	e := h.episodes.At(ref)
	h.byUntil.Remove(e.entry(ref))
	if s := h.Find(e.Resource); s != nil && e.Counted && !e.Lapsed {
		s.wanting -= 1 + e.ExtraUnits
	}
}
