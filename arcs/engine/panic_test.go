package engine

import (
	"sync/atomic"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

var poisonedUser atomic.Pointer[string]

func init() {
	applyRules = func(s *arcs.State, c *arcs.Command) arcs.Result {
		if user := poisonedUser.Load(); user != nil && *user != "" && *user == c.User {
			panic("a fault in the rules")
		}
		return s.Apply(c)
	}
}

// PanicAt makes the rules panic at this user's commands, until the test ends.
func PanicAt(t *testing.T, user string) {
	poisonedUser.Store(&user)
	t.Cleanup(func() { poisonedUser.Store(nil) })
}
