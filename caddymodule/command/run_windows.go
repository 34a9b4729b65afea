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

// job is a command in a job object, which its children share.
type job struct {
	exited chan exitCode
	// suspended stays nil: Windows has no job control.
	suspended chan syscall.Signal
	object    windows.Handle
}

func startJob(program *exec.Cmd, _ chan<- os.Signal) (*job, error) {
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
	j := &job{exited: make(chan exitCode, 1), object: object}
	go func() {
		_ = program.Wait() // The exit code tells.
		j.exited <- exitCode(program.ProcessState.ExitCode())
	}()
	return j, nil
}

// pass does nothing: the console sends its events to the command too.
func (*job) pass(os.Signal) {}

func (*job) follow(syscall.Signal) {}

// stop gives no grace, since Windows has no signal that asks a program to end.
func (j *job) stop(time.Duration) { _ = windows.TerminateJobObject(j.object, uint32(exitRunLost)) }
