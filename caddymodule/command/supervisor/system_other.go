//go:build unix && !linux

package supervisor

import (
	"os"

	"golang.org/x/sys/unix"
)

const clockID = unix.CLOCK_MONOTONIC

func ownProgram() (string, error) { return os.Executable() }

// adoptDescendants adopts nothing: on these systems only the command's process group is in reach.
func adoptDescendants() (*descendants, error) { return new(descendants), nil }

func (d *descendants) find() found {
	if d.group == 0 || unix.Kill(-d.group, 0) != nil {
		return found{}
	}
	return found{pids: []int{d.group}, targets: []int{-d.group}}
}
