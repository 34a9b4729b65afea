package harness

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// ExpectRows compares the rows of an Info reply, in order.
func ExpectRows(t *testing.T, info Info, want ...string) {
	t.Helper()
	if got := info.Rows(); !slices.Equal(got, want) {
		t.Fatalf("Info: got %q, want %q", got, want)
	}
}

// ExpectUnchanged compares every column, the times too.
func ExpectUnchanged(t *testing.T, api API, before Info) {
	t.Helper()
	if after := api.Info(); !slices.Equal(before.Users, after.Users) || !slices.Equal(before.Bindings, after.Bindings) {
		t.Fatalf("Info changed from\n%+v\nto\n%+v", before, after)
	}
}

// ExpectMention requires the text to contain each of the words.
func ExpectMention(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in %q", word, text)
		}
	}
}

// ExpectError requires an error that holds the words.
func ExpectError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got success, want an error with %q", words)
	}
	ExpectMention(t, err.Error(), words...)
}

// Enters reports whether the gate lets a user in. It must otherwise be full.
func Enters(t *testing.T, server *Server, user string) bool {
	t.Helper()
	reply := server.Send(Visit(user, "/"))
	if reply.Status != Admitted && reply.Status != Full {
		t.Fatalf("%s: got %v", user, reply)
	}
	return reply.Status == Admitted
}

// AwaitEviction polls until a rival wins, which must take the whole threshold.
// The holder's last activity came after activeAfter, so that a slow machine
// only makes the measured time longer.
func AwaitEviction(t *testing.T, activeAfter time.Time, threshold time.Duration, rivalWins func() bool) {
	t.Helper()
	Eventually(t, "the rival gets the seat", rivalWins)
	if idle := time.Since(activeAfter); idle < threshold {
		t.Fatalf("evicted after at most %v, with a threshold of %v", idle, threshold)
	}
}
