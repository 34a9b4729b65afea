// Package servers runs real etcd and PostgreSQL servers for tests and the
// benchmark. They listen on loopback ports, sync to disk, and end with the test.
package servers

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/testproc"
)

// T is the part of testing.TB that the servers need, so that a program can use
// them too. If it also has Skipf, a missing server skips the test.
type T = testproc.T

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

// freeAddress reserves a loopback address for the test.
func freeAddress(t T) string {
	t.Helper()
	return testproc.Loopback(testproc.FreePort(t))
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
