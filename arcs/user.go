package arcs

import "slices"

// user is known through Begin, through gates, or both. There may be millions, so
// what few of them need is behind a pointer.
type user struct {
	name              string
	number            uint64
	initial, activity Wall
	// session counts only if begun. Otherwise it keeps a gate's threshold for Info.
	session idleness
	due     Time
	// more is nil for a user with no token and at most one binding, which is in only.
	more *moreOfUser
	only [1]slot
	// gated counts those that gates hold.
	gated uint16
	begun bool
	// filedAsHolder says which of the two sets of users has this one.
	filedAsHolder bool
}

// moreOfUser is shared with frozen views, which read its token. To change that, it is replaced.
type moreOfUser struct {
	// token is the hash of the session's.
	token    string
	bindings []slot
}

func (u *user) token() string {
	if u.more == nil {
		return ""
	}
	return u.more.token
}

func (u *user) setToken(hash string) {
	if hash != u.token() {
		u.more = &moreOfUser{hash, slices.Clone(u.bindings())}
	}
}

// bindings has those that gates hold first.
func (u *user) bindings() []slot {
	switch {
	case u.more != nil:
		return u.more.bindings
	case u.only[0] == 0:
		return nil
	}
	return u.only[:]
}

// seats are the bindings that gates hold.
func (u *user) seats() []slot { return u.bindings()[:u.gated] }

// position finds a binding in the user's list, where a recent one is late.
func (u *user) position(bs slot) int {
	bindings := u.bindings()
	i := len(bindings) - 1
	for bindings[i] != bs {
		i--
	}
	return i
}

// fewBindings is the most that a user's list is searched for. Those of a user
// who has more are in bindingOf.
const fewBindings = 8

// bindingIn returns a user's binding of a pool, or 0.
func (a *application) bindingIn(us, ps slot) slot {
	if us == 0 || ps == 0 {
		return 0
	}
	bindings := a.users.At(us).bindings()
	if len(bindings) > fewBindings {
		return a.bindingOf[holding{us, ps}]
	}
	for _, bs := range bindings {
		if a.bindings.At(bs).pool == ps {
			return bs
		}
	}
	return 0
}

func (a *application) listBinding(u *user, bs slot) {
	switch {
	case u.more != nil:
		u.more.bindings = append(u.more.bindings, bs)
	case u.only[0] != 0:
		u.more = &moreOfUser{bindings: []slot{u.only[0], bs}}
	default:
		u.only[0] = bs
	}
	if bindings := u.bindings(); len(bindings) > fewBindings {
		for _, indexed := range crossing(bindings) {
			a.bindingOf[a.bindings.At(indexed).holding] = indexed
		}
	}
}

// unlistBinding is for one that no gate holds.
func (a *application) unlistBinding(u *user, bs slot) {
	bindings := u.bindings()
	last := len(bindings) - 1
	bindings[u.position(bs)], bindings[last] = bindings[last], bs
	if len(bindings) > fewBindings {
		for _, indexed := range crossing(bindings) {
			delete(a.bindingOf, a.bindings.At(indexed).holding)
		}
	}
	switch {
	case u.more == nil:
		u.only[0] = 0
	case cap(bindings) > 16+4*last:
		u.more.bindings = slices.Clone(bindings[:last])
	default:
		u.more.bindings = bindings[:last]
	}
}

// crossing returns the bindings that enter or leave bindingOf with a list's last.
func crossing(bindings []slot) []slot {
	if len(bindings) == fewBindings+1 {
		return bindings
	}
	return bindings[len(bindings)-1:]
}
