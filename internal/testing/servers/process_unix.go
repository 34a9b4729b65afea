//go:build unix

package servers

import (
	"os"
	"syscall"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/testproc"
)

const nobody = 65534

// disown gives files to nobody if we are root, as whom PostgreSQL will not run.
func disown(t T, paths ...string) {
	t.Helper()
	if os.Geteuid() == 0 {
		for _, path := range paths {
			check(t, os.Chown(path, nobody, nobody))
		}
	}
}

func attributes(directory string, fatal syscall.Signal) *syscall.SysProcAttr {
	attributes := testproc.DieWithParent(fatal)
	if info, err := os.Stat(directory); err == nil && os.Geteuid() == 0 && info.Sys().(*syscall.Stat_t).Uid == nobody {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}

func (p *process) pause()  { check(p.t, p.latest.Cmd.Process.Signal(syscall.SIGSTOP)) }
func (p *process) resume() { check(p.t, p.latest.Cmd.Process.Signal(syscall.SIGCONT)) }
