package rules

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// user is someone who has a session, a lease, or both. There may be millions, so
// the fields that few of them need are behind a pointer.
type user struct {
	name string
	// number counts the application's users in the order in which they came.
	number            uint64
	initial, activity clock.Wall
	// session counts only if begun. Otherwise it holds a gate's threshold, for Info to show.
	session idleness
	// indexedAt is the time under which the deadlines have this user.
	indexedAt clock.Time
	// extra is nil for a user with no token and at most one lease. That lease is then in only.
	extra *userExtra
	only  [1]ref
	// seatCount is how many of the leases are held by gates. They come first in the list.
	seatCount uint16
	begun     bool
	// indexedAsHolder says which of the deadlines' two sets of users has this one.
	indexedAsHolder bool
}

// userExtra is shared with snapshots that are being written, which read its token.
// So a new token needs a new userExtra.
type userExtra struct {
	tokenHash string
	leases    []ref
}

func (u *user) token() string {
	if u.extra == nil {
		return ""
	}
	return u.extra.tokenHash
}

func (u *user) setToken(hash string) {
	if hash != u.token() {
		u.extra = &userExtra{hash, slices.Clone(u.leases())}
	}
}

func (u *user) leases() []ref {
	switch {
	case u.extra != nil:
		return u.extra.leases
	case u.only[0] == 0:
		return nil
	}
	return u.only[:]
}

// seats are the leases that gates hold.
func (u *user) seats() []ref { return u.leases()[:u.seatCount] }

func (u *user) addLease(leaseRef ref) {
	switch {
	case u.extra != nil:
		u.extra.leases = append(u.extra.leases, leaseRef)
	case u.only[0] != 0:
		u.extra = &userExtra{leases: []ref{u.only[0], leaseRef}}
	default:
		u.only[0] = leaseRef
	}
}

// removeLease takes a lease that is not a seat off the list.
func (u *user) removeLease(leaseRef ref) {
	leases := u.leases()
	last := len(leases) - 1
	u.moveLease(leaseRef, last)
	switch {
	case u.extra == nil:
		u.only[0] = 0
	case cap(leases) > 16+4*last:
		// A user who once held thousands should not keep the memory for them.
		u.extra.leases = slices.Clone(leases[:last])
	default:
		u.extra.leases = leases[:last]
	}
}

func (u *user) markSeat(leaseRef ref) {
	u.moveLease(leaseRef, int(u.seatCount))
	u.seatCount++
}

func (u *user) unmarkSeat(leaseRef ref) {
	u.seatCount--
	u.moveLease(leaseRef, int(u.seatCount))
}

// moveLease swaps a lease with the one at a position of the list. It searches from
// the end, since most changes are to a recent lease.
func (u *user) moveLease(leaseRef ref, to int) {
	leases := u.leases()
	from := len(leases) - 1
	for leases[from] != leaseRef {
		from--
	}
	leases[from], leases[to] = leases[to], leaseRef
}

// trafficWindow is the window of a request at a gate. The request keeps a session
// current too, so the window must suit both thresholds.
func (u *user) trafficWindow(gateThreshold float64) clock.Time {
	if u.begun {
		return min(window(gateThreshold), window(u.session.Threshold))
	}
	return window(gateThreshold)
}
