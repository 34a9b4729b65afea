package cli

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// ListedMember is a holder or a waiter in the JSON of caddy arcs status.
type ListedMember struct {
	User, Resource, State, Via string
	Position, Seat             int
	Fence                      uint64
	Idle                       float64 `json:"idle_seconds"`
}

// ListedApplication is an application in the JSON of caddy arcs status.
type ListedApplication struct {
	ID                       string
	Users, Bindings, Waiting int
	Cut                      bool
	Pools                    []struct{ Members []ListedMember }
}

// Status runs caddy arcs status --json with these further arguments.
func (o Operator) Status(args ...string) []ListedApplication {
	o.T.Helper()
	var status struct{ Applications []ListedApplication }
	h.Check(o.T, json.Unmarshal([]byte(o.Run(append([]string{"status", "--json"}, args...)...)), &status))
	return status.Applications
}

// Members returns the holders and waiters of every pool that Status lists.
func (o Operator) Members(args ...string) (members []ListedMember) {
	o.T.Helper()
	for _, application := range o.Status(args...) {
		for _, pool := range application.Pools {
			members = append(members, pool.Members...)
		}
	}
	return members
}

// ExpectMembers takes each as "user resource state".
func (o Operator) ExpectMembers(args []string, want ...string) {
	o.T.Helper()
	var got []string
	for _, m := range o.Members(args...) {
		got = append(got, m.User+" "+m.Resource+" "+m.State)
	}
	if !slices.Equal(got, want) {
		o.T.Fatalf("status %q: got %q, want %q", args, got, want)
	}
}

// Squeezed takes the alignment out of a table.
func Squeezed(table string) string { return strings.Join(strings.Fields(table), " ") }

// HasPlace reports whether caddy arcs status shows the user in a queue.
func HasPlace(t *testing.T, node *h.Server, user string) bool {
	t.Helper()
	return regexp.MustCompile(user + ` +waiting #`).MatchString(NewOperator(t, node).Run("status"))
}

// AwaitQueued polls until HasPlace gives the wanted answer.
func AwaitQueued(t *testing.T, server *h.Server, user string, want bool) {
	t.Helper()
	h.Eventually(t, fmt.Sprintf("%s having a place is %t", user, want), func() bool { return HasPlace(t, server, user) == want })
}
