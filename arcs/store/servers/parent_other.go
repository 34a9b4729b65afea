//go:build !linux

package servers

import "syscall"

// dieWithParent does nothing: only Linux offers it.
func dieWithParent(syscall.Signal) *syscall.SysProcAttr { return new(syscall.SysProcAttr) }
