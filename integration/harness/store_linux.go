package harness

import (
	"testing"

	"golang.org/x/sys/unix"
)

// FailWrites makes the kernel refuse the server's writes to files, as a full
// disk would. Its log is a file too.
func FailWrites(t *testing.T, server *Server) (mend func()) {
	t.Helper()
	var before unix.Rlimit
	Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, nil, &before))
	Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: before.Max}, nil))
	return func() { Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &before, nil)) }
}
