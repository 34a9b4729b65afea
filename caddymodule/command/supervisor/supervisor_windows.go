package supervisor

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// EndingSignals returns the signals that ask a program to end.
func EndingSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM} }

// Supervisor runs one job, in a job object that the command's children share.
type Supervisor struct{ object windows.Handle }

// New needs no watchdog, since Windows itself ends the job object's processes if this one dies.
func New(...string) (*Supervisor, error) {
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{object}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(object, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Watchdog fails, since New starts none.
func Watchdog(int) error { return errors.ErrUnsupported }

// Close gives up the job object.
func (s *Supervisor) Close() { _ = windows.CloseHandle(s.object) }

// Run ends the command and its descendants before it returns. The error is a
// *StartError, or the cause of the lease's end. It passes on no signal, since the
// console sends its events to the command too.
func (s *Supervisor) Run(job Job) (Outcome, error) {
	command := newCommand(job.Args, job.Env)
	if err := s.start(command); err != nil {
		return Outcome{}, NewStartError(err)
	}
	// There is no grace, since Windows has no signal that asks a program to end.
	defer func() { _ = windows.TerminateJobObject(s.object, 1) }()
	exited := make(chan int, 1)
	go func() {
		_ = command.Wait() // The exit code tells.
		exited <- command.ProcessState.ExitCode()
	}()
	var outcome Outcome
	select {
	case outcome.Code = <-exited:
	case <-job.Leases.Context().Done():
	}
	return outcome, job.Leases.Err()
}

func (s *Supervisor) start(command *exec.Cmd) error {
	if err := command.Start(); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(command.Process.Pid))
	if err == nil {
		err = windows.AssignProcessToJobObject(s.object, process)
		_ = windows.CloseHandle(process)
	}
	// A command that has already exited can be neither assigned nor killed.
	if err != nil && command.Process.Kill() == nil {
		return err
	}
	return nil
}
