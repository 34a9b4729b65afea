package testproc

import "syscall"

// DieWithParent covers a test that panics or times out, which runs no cleanup.
func DieWithParent(fatal syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: fatal}
}
