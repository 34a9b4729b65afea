// Package servers runs real etcd and PostgreSQL servers for tests and the
// benchmark. They listen on loopback ports, sync to disk, and end with the test.
package servers

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// T is the part of testing.TB that the servers need, so that a program can use
// them too. If it also has Skipf, a missing server skips the test.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// patience bounds every wait. Only a fault reaches it, even on a loaded machine.
const patience = 2 * time.Minute

// software is something that may not be installed.
type software struct {
	// variable names the directory of its programs, and overrides the search.
	variable string
	// usual is a pattern for where its programs are when not on the PATH.
	usual    string
	howToGet string
}

// find returns the path of the first of the programs that is installed.
func (s software) find(t T, programs ...string) string {
	t.Helper()
	directories := []string{os.Getenv(s.variable)}
	if directories[0] == "" {
		usual, _ := filepath.Glob(s.usual)
		slices.Reverse(usual) // the latest version first
		directories = slices.Concat(usual, filepath.SplitList(os.Getenv("PATH")))
	}
	for _, directory := range directories {
		for _, program := range programs {
			if path, err := exec.LookPath(filepath.Join(directory, program)); err == nil {
				return path
			}
		}
	}
	stop := t.Fatalf
	if test, ok := t.(interface{ Skipf(string, ...any) }); ok && os.Getenv("CI") != "true" {
		stop = test.Skipf
	}
	stop("needs %s: %s, or set %s to its directory", programs[0], s.howToGet, s.variable)
	return ""
}

// Ports come from below every system's ephemeral range, where no outgoing
// connection can take one while its server is down.
const (
	firstPort = 12000
	portCount = 4000
)

// freeAddress reserves a loopback address for the test, by holding a twin port.
func freeAddress(t T) string {
	t.Helper()
	loopback := func(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
	for range 100 {
		port := firstPort + rand.IntN(portCount)
		twin, err := net.Listen("tcp", loopback(port+portCount))
		if err != nil {
			continue
		}
		t.Cleanup(func() { twin.Close() })
		if probe, err := net.Listen("tcp", loopback(port)); err == nil {
			probe.Close()
			return loopback(port)
		}
	}
	t.Fatalf("found no free port from %d to %d", firstPort, firstPort+portCount-1)
	return ""
}

// newDirectory is not inside a test's own, which only its user can enter.
func newDirectory(t T) string {
	t.Helper()
	directory, err := os.MkdirTemp("", "arcs-server-")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(directory) })
	return directory
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
