// Package harness builds Caddy with caddy-arcs and drives the real binary, for
// tests and for the benchmark. It shares no code with the product, so that a
// mistake there cannot cancel itself out here.
package harness

import (
	"flag"
	"log"
	"os"
	"testing"
	"time"
)

// T is the part of testing.TB that the harness needs, so that a program can
// use it too.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	TempDir() string
}

// Main runs a package's tests. They mostly wait, so more of them run at once
// than there are cores, unless the command line has -parallel.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// Patience bounds every wait. Only a fault reaches it, even on a loaded machine.
const Patience = 2 * time.Minute

// Eventually polls until done reports true.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Missing skips a test that lacks something and says how to get it. Under
// CI=true it fails the test instead.
func Missing(t testing.TB, what, howToGet string) {
	t.Helper()
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("needs %s: %s", what, howToGet)
}

// Check stops at an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
