//go:build !linux

package testproc

import "syscall"

// DieWithParent does nothing: only Linux offers it.
func DieWithParent(syscall.Signal) *syscall.SysProcAttr { return new(syscall.SysProcAttr) }
