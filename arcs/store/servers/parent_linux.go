package servers

import "syscall"

// dieWithParent covers a test that panics or times out, which runs no cleanup.
func dieWithParent(fatal syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: fatal}
}
