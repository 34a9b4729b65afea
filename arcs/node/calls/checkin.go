package calls

import (
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// checkInAhead answers a CheckIn without waiting for its commit, and reports whether that was safe.
func checkInAhead(tx engine.Tx, c *arcs.Command) (rules.Decision, bool) {
	view := tx.View(c.Application)
	session, begun := view.Session(c.User)
	if !begun || !view.Authorizes(c) || !tx.MayRunAhead(c.Key(), session) {
		return rules.Decision{}, false
	}
	// Activity replaces any earlier activity with the same key. With its resource, this
	// CheckIn could take the place of a gate's renewal of the same lease.
	activity := *c
	activity.Resource, activity.Fence = "", 0
	tx.Record(activity, 0)
	return rules.SuccessIf(c.Resource == "" || view.Holds(c.User, c.Resource, c.Fence)), true
}

func onlyCheckIns(calls []arcs.Call) bool {
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(c arcs.Call) bool { return c.Op != arcs.CheckIn })
}

// checkInAllAhead answers an array of CheckIns without waiting for a commit, and reports
// whether it could answer every one. If not, they can all be made again, which is harmless.
func (s *Service) checkInAllAhead(calls []arcs.Call, answers []arcs.Answer) bool {
	if s.engine.Clustered() {
		return false
	}
	tx := s.engine.Lock()
	defer tx.Unlock()
	all := true
	for i := range calls {
		decision, safe := checkInAhead(tx, &calls[i].Command)
		answers[i].Decision, all = decision, all && safe
	}
	return all
}
