//go:build !linux

package harness

import "syscall"

// dieWithParent does nothing: only Linux offers it.
func dieWithParent() *syscall.SysProcAttr { return nil }
