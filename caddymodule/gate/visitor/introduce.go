package visitor

import (
	"hash/maphash"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// marker is the query parameter that shows that the cookie was just offered. Its value is the
	// time, so that a URL which someone copied or kept is not taken for a refusal of the cookie.
	marker      = "arcs_cookie"
	markerLasts = 30 * time.Second
)

// Introduce is for a request that has no ID. It reports whether it answered with a redirect.
// If it did not, the client does not return cookies, at least with this request.
func (c Cookies) Introduce(w http.ResponseWriter, r *http.Request) (answered bool) {
	target, offeredAt, marked := TakeParameter(Target(r), marker)
	switch {
	case !mayKeepCookie(r):
	case !marked && refusals.take(r, target):
	case !marked || !isRecent(offeredAt):
		c.offer(w, r)
		Redirect(w, WithParameter(target, marker, strconv.FormatInt(time.Now().Unix(), 10)), http.StatusTemporaryRedirect)
		return true
	case refusals.note(r, target):
		Redirect(w, target, http.StatusTemporaryRedirect)
		return true
	}
	if marked {
		DropParameter(r, marker)
	}
	return false
}

// Tidy is for a request that has an ID. If the URL has Introduce's marker, it
// redirects to the URL without it.
func (c Cookies) Tidy(w http.ResponseWriter, r *http.Request) (answered bool) {
	target, _, marked := TakeParameter(Target(r), marker)
	if !marked {
		return false
	}
	if own, replaced, _ := secretOf(r); replaced {
		c.set(w, r, cookieName, own, cookieSeconds)
	}
	c.withdrawLaterOffers(w, r)
	Redirect(w, target, http.StatusTemporaryRedirect)
	return true
}

func isRecent(unixSeconds string) bool {
	seconds, err := strconv.ParseInt(unixSeconds, 10, 64)
	return err == nil && time.Since(time.Unix(seconds, 0)).Abs() < markerLasts
}

// refusalTable remembers the requests that have just come back without the cookie. Each is sent
// to its own URL again, where it must not be offered another. A slot has a request's hash and
// the second at which it was noted. One that is overwritten only costs its client another round.
type refusalTable struct {
	seed  maphash.Seed
	slots [1 << 14]atomic.Uint64
}

var refusals = refusalTable{seed: maphash.MakeSeed()}

func (t *refusalTable) find(r *http.Request, target string) (slot *atomic.Uint64, entry uint64, noted bool) {
	hash := maphash.Comparable(t.seed, struct {
		address       uint64
		agent, target string
	}{Address(r), r.UserAgent(), target})
	slot, entry = &t.slots[hash%uint64(len(t.slots))], hash>>32<<32|uint64(uint32(time.Now().Unix()))
	return slot, entry, entry-slot.Load() < uint64(markerLasts/time.Second)
}

// note returns false if the request was noted already. Its client then went on to another node,
// which knew nothing of it, and so it is served where it is instead of going round for ever.
func (t *refusalTable) note(r *http.Request, target string) bool {
	slot, entry, noted := t.find(r, target)
	if noted {
		entry = 0
	}
	slot.Store(entry)
	return !noted
}

// take reports whether the request was noted, and forgets it.
func (t *refusalTable) take(r *http.Request, target string) bool {
	slot, _, noted := t.find(r, target)
	if noted {
		slot.Store(0)
	}
	return noted
}
