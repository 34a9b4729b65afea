package rules

// Hooks hear what the rules do, as they do it. A hook may read the Leases, but must
// not change them. Subscribers' events are numbered in the order of these calls, so
// replay depends on that order.
type Hooks interface {
	// Granted gets the Bound event of a new lease.
	Granted(to Applicant, bound Event)
	// Changed gets every other event. A lease that is ending can still be read.
	Changed(Event)
	// Refused is called when an applicant gets no lease, before it gets a place.
	Refused(Applicant)
	// CapacityChanged is called when a holder asks again with a capacity that may be new.
	CapacityChanged(holder Applicant)
	// GaveUp is called when a user stops asking for a resource, or with "" for any.
	GaveUp(user, resource string)
	// PoolChanged is called when a pool opens, and when its holders or their deadlines change.
	PoolChanged(resource string)
	// PoolClosed is called when nobody holds a resource or waits for it any longer.
	PoolClosed(resource string)
	// UserForgotten is called when a user is left with neither a session nor a lease.
	UserForgotten(user string)
	// TextBytes returns how much text the extensions keep, since Limits.DataBytes counts that too.
	TextBytes() int
}

// Applicant is someone who asks for a lease.
type Applicant struct {
	*Args
	// Limit is the most holders that the applicant's own capacity allows.
	Limit int
	// AtGate tells a request at a gate from a Bind.
	AtGate bool
	// Takeover says that the applicant displaces the longest idle seat if the pool is full.
	Takeover bool
}

// GateApplicant returns the applicant that a request at a gate is.
func GateApplicant(args *Args) Applicant {
	return Applicant{Args: args, Limit: int(args.Capacity), AtGate: true}
}
