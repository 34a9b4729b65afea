package presence

import (
	"fmt"
	"testing"
)

func TestOneClientCannotFillTheHandshakes(t *testing.T) {
	var held Handshakes
	var releases []func()
	hold := func(user string, address uint64) bool {
		release, ok := held.Hold(user, address)
		if ok {
			releases = append(releases, release)
		}
		return ok
	}
	for n := range uint64(2 * maxHandshakes) {
		hold("flooder", n)
	}
	if len(releases) != userHandshakes {
		t.Errorf("one user has %d", len(releases))
	}
	// At a gate that counts visitors, a client can invent users.
	for n := range 2 * maxHandshakes {
		hold(fmt.Sprint("invented", n), 1)
	}
	if len(releases) > maxHandshakes/2+userHandshakes || !hold("alice", 2) {
		t.Errorf("one address has brought the count to %d", len(releases))
	}
	for n := range uint64(2 * maxHandshakes) {
		hold(fmt.Sprint(n), 100+n)
	}
	if len(releases) != maxHandshakes {
		t.Errorf("a crowd has %d", len(releases))
	}
	for _, release := range releases {
		release()
	}
	if held.total+len(held.byUser)+len(held.byAddress) != 0 {
		t.Error("some counts are left")
	}
}
