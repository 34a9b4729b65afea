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
	// token is the hash of the session's, if it has one.
	token *string
	due   Time
	// The bindings are in several, from the second on, or else in only.
	several *[]slot
	only    [1]slot
	// gated counts those that gates hold.
	gated uint16
	begun bool
	// filedAsHolder says which of the two sets of users has this one.
	filedAsHolder bool
}

// bindings has those that gates hold first.
func (u *user) bindings() []slot {
	switch {
	case u.several != nil:
		return *u.several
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
	case u.several != nil:
		*u.several = append(*u.several, bs)
	case u.only[0] != 0:
		u.several, u.only[0] = &[]slot{u.only[0], bs}, 0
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
	case u.several == nil:
		u.only[0] = 0
	case cap(bindings) > 16+4*last:
		*u.several = slices.Clone(bindings[:last])
	default:
		*u.several = bindings[:last]
	}
}

// crossing returns the bindings that enter or leave bindingOf with a list's last.
func crossing(bindings []slot) []slot {
	if len(bindings) == fewBindings+1 {
		return bindings
	}
	return bindings[len(bindings)-1:]
}
