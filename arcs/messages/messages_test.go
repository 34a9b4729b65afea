package messages_test

import (
	"errors"
	"math"
	"strconv"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
	"github.com/caddy-arcs/caddy-arcs/arcs/messages"
)

var ample = limit.Room{Most: math.MaxInt}

func TestRequestsAreBounded(t *testing.T) {
	one, each := func(int) string { return "one" }, strconv.Itoa
	for most, names := range map[int]struct{ from, to func(int) string }{
		messages.MaxReceived: {each, one}, messages.MaxSent: {one, each}, messages.MaxRequests: {each, each},
	} {
		var b messages.Box
		for n := range most + 1 {
			if _, err := b.Ask(names.from(n), &messages.Args{To: names.to(n), Text: "hello"}, 0, ample); errors.Is(err, limit.Err) != (n == most) {
				t.Fatalf("request %d of at most %d: got %v", n+1, most, err)
			}
		}
		if b.Len() != most || b.Bytes() != most*len("hello") {
			t.Errorf("%d requests of %d bytes stand, want %d", b.Len(), b.Bytes(), most)
		}
	}
}

func TestRepliesThatNobodyFetchedMakeRoom(t *testing.T) {
	var b messages.Box
	note := &messages.Args{To: "bob", Text: "hello", Waits: true}
	for range messages.MaxSent {
		id, _ := b.Ask("alice", note, 0, ample)
		if waiter, err := b.Reply("bob", &messages.Args{ID: id, Text: "hi"}, 0, ample); waiter != "alice" {
			t.Fatalf("request %d: got %q, %v", id, waiter, err)
		}
	}
	if _, err := b.Ask("alice", note, 2*messages.Patience, ample); err != nil || b.Len() != 1 {
		t.Errorf("got %v, with %d requests", err, b.Len())
	}
}
