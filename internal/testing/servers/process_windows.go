package servers

import (
	"syscall"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/testproc"
)

func disown(T, ...string) {}

func attributes(_ string, fatal syscall.Signal) *syscall.SysProcAttr {
	return testproc.DieWithParent(fatal)
}

func (p *process) pause()  { p.t.Fatalf("Windows cannot pause a process") }
func (p *process) resume() {}
