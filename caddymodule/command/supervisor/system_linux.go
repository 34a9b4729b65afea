package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// clockID goes on counting while the machine is suspended.
const clockID = unix.CLOCK_BOOTTIME

// ownProgram still works after an upgrade has replaced the file. It also gives the
// watchdog another name than caddy, so that pkill caddy leaves it to clear up.
func ownProgram() (string, error) { return "/proc/self/exe", nil }

// adoptDescendants has Linux hand this process every descendant whose parent exits.
// So a daemon can still be found by following the parents that /proc lists.
func adoptDescendants() (*descendants, error) {
	// The /proc of another PID namespace would give the wrong processes to kill.
	if self, err := procfs.Self(); err != nil || self.PID != os.Getpid() {
		return nil, errors.New("/proc is not mounted for this process, so the command's descendants could not be found")
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("becoming the subreaper of the command's descendants: %w", err)
	}
	children, _ := listProcesses()
	return &descendants{inherited: children[os.Getpid()]}, nil
}

func (d *descendants) find() found {
	children, groupOf := listProcesses()
	pids := slices.DeleteFunc(children[os.Getpid()], func(pid int) bool { return slices.Contains(d.inherited, pid) })
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	outsiders := maps.Clone(groupOf)
	for _, pid := range pids {
		delete(outsiders, pid)
	}
	hasOutsider := map[int]bool{}
	for _, group := range outsiders {
		hasOutsider[group] = true
	}

	// A signal to a whole group also reaches the members that were born since the listing.
	var targets []int
	listed := map[int]bool{}
	for _, pid := range pids {
		switch group := groupOf[pid]; {
		case hasOutsider[group] || group <= 1: // To kill(2), 0 means this process's group and -1 everyone.
			targets = append(targets, pid)
		case !listed[group]:
			targets, listed[group] = append(targets, -group), true
		}
	}
	return found{pids: pids, targets: targets}
}

// listProcesses gives the children and the process group of each process, by its ID.
func listProcesses() (children map[int][]int, groupOf map[int]int) {
	children, groupOf = map[int][]int{}, map[int]int{}
	processes, _ := procfs.AllProcs() // adoptDescendants has seen that /proc is there.
	for _, process := range processes {
		// An error means that the process has exited since the listing.
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], stat.PID)
			groupOf[stat.PID] = stat.PGRP
		}
	}
	return children, groupOf
}
