package command

import (
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// endingSignals end the wait for a seat.
var endingSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// child is the command in a job object, which its own children share.
type child struct {
	exited chan exitCode
	// suspended stays nil: Windows has no job control.
	suspended chan syscall.Signal
	object    windows.Handle
}

func startChild(program *exec.Cmd, _ chan<- os.Signal) (*child, error) {
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	if err := program.Start(); err != nil {
		return nil, err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(program.Process.Pid))
	if err == nil {
		err = windows.AssignProcessToJobObject(object, process)
		_ = windows.CloseHandle(process)
	}
	// A command that has already exited can be neither assigned nor killed.
	if err != nil && program.Process.Kill() == nil {
		return nil, err
	}
	c := &child{exited: make(chan exitCode, 1), object: object}
	go func() {
		_ = program.Wait() // The exit code tells.
		c.exited <- exitCode(program.ProcessState.ExitCode())
	}()
	return c, nil
}

// pass does nothing: the console sends its events to the command too.
func (*child) pass(os.Signal) {}

func (*child) follow(syscall.Signal) {}

// stop gives no grace, since Windows has no signal that asks a program to end.
func (c *child) stop(time.Duration) { _ = windows.TerminateJobObject(c.object, uint32(exitRunLost)) }
