// Package supervisor runs a command under a lease, and stops the command and its
// descendants before the lease can pass to anyone else.
//
// The process that holds the lease cannot do that alone, because it may be killed
// or suspended. So on Unix it starts a second process, the watchdog, which is the
// command's parent. The supervisor keeps telling the watchdog when the lease runs
// out, and the watchdog stops everything when that time is near, when the
// supervisor asks, or when the supervisor is gone.
package supervisor

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"time"

	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// Job is a command, and the leases under which it runs. It gets this process's standard streams.
type Job struct {
	Args, Env []string
	Leases    *client.Group
	// Threshold is that of the leases' session.
	Threshold time.Duration
	// Signals has those that this process receives, which are passed on to the command.
	Signals chan os.Signal
}

// Outcome says how a job ended.
type Outcome struct {
	// Code is the command's exit code, or 128+n if signal n ended it.
	Code int
	// Survivors has the IDs of the processes that could not be stopped, such as another user's.
	Survivors []int
}

// ErrWatchdogDied says that the command was killed because nothing was left to watch it.
var ErrWatchdogDied = errors.New("the command was killed, because its watchdog process died")

// StartError says that the command never ran.
type StartError struct {
	Text     string
	NotFound bool
}

// NewStartError classifies an error from finding or starting a command.
func NewStartError(err error) *StartError {
	return &StartError{Text: err.Error(), NotFound: errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist)}
}

func (e *StartError) Error() string { return e.Text }

func newCommand(args, env []string) *exec.Cmd {
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr, command.Env = os.Stdin, os.Stdout, os.Stderr, env
	return command
}
