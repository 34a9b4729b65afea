package servers

import "syscall"

func disown(T, ...string) {}

func attributes(_ string, fatal syscall.Signal) *syscall.SysProcAttr { return dieWithParent(fatal) }

func (p *process) pause()  { p.t.Fatalf("Windows cannot pause a process") }
func (p *process) resume() {}
