package stores

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// mountSmallDisk reports whether it could put a small file system on dir. Only
// the test's own thread and the programs that it starts can see it.
func mountSmallDisk(t *testing.T, dir string) bool {
	runtime.LockOSThread() // The thread ends with the test.
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	if err == nil {
		err = unix.Mount("tmpfs", dir, "tmpfs", 0, "size=16m")
	}
	if err != nil {
		t.Logf("a limit on the size of files stands in for a small disk, which cannot be mounted: %v", err)
		return false
	}
	t.Cleanup(func() { h.Check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return true
}

func fillDisk(t *testing.T, dir string) (mend func()) {
	ballast := filepath.Join(dir, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 16<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	return func() { h.Check(t, os.Remove(ballast)) }
}

// limitFiles is FailWrites with room for the server's log.
func limitFiles(t *testing.T, server *h.Server) (mend func()) {
	var before unix.Rlimit
	h.Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, nil, &before))
	h.Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: before.Max}, nil))
	return func() { h.Check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &before, nil)) }
}

// obeyModes takes from the programs that this test starts root's right to ignore them.
func obeyModes(t *testing.T) {
	if os.Geteuid() != 0 {
		return
	}
	runtime.LockOSThread() // The thread ends with the test.
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	h.Check(t, unix.Capget(&header, &sets[0]))
	sets[0].Inheritable &^= 1 << unix.CAP_DAC_OVERRIDE
	h.Check(t, unix.Capset(&header, &sets[0]))
	h.Check(t, unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_DAC_OVERRIDE, 0, 0, 0))
}

func makeReadOnly(t *testing.T, dir string) (mend func()) {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	h.Check(t, err)
	setModes := func(ofDir, ofFiles os.FileMode) {
		h.Check(t, os.Chmod(dir, ofDir))
		for _, path := range paths {
			if err := os.Chmod(path, ofFiles); !errors.Is(err, os.ErrNotExist) {
				h.Check(t, err)
			}
		}
	}
	mend = func() { setModes(0o700, 0o600) }
	t.Cleanup(mend)
	setModes(0o500, 0o400)
	return mend
}

// ailingSite is a server with one holder, and a program that saves drafts.
type ailingSite struct {
	*h.Server
	t   *testing.T
	api h.API
	// saved has the last draft that was acknowledged, and those tried since.
	saved    []string
	admitted []string
}

func startAilingSite(t *testing.T, dir string) *ailingSite {
	server := h.Start(t, h.Global("store file `"+dir+"`")+seatsSite(10_000))
	s := &ailingSite{Server: server, t: t, api: server.API("/default"), admitted: []string{"alice"}}
	s.Expect(h.Admitted, h.Visit("alice", "/"))
	s.api.Expect(1, h.Begin("program", "600"))
	return s
}

// succeeds sends a request that may only succeed or find the store failing.
func (s *ailingSite) succeeds(r h.Request) bool {
	reply := s.Send(r)
	if reply.Status != h.Admitted && reply.Status != http.StatusServiceUnavailable {
		s.t.Fatalf("%s: got %v", r.Path, reply)
	}
	return reply.Status == h.Admitted
}

// useUpRoom writes until a newcomer is refused. The store has made room in advance.
func (s *ailingSite) useUpRoom() {
	round := 0
	h.Eventually(s.t, "a newcomer is refused", func() bool {
		for saving := true; saving; round++ {
			if round > 2000 {
				s.t.Fatal("the store never fails")
			}
			draft := fmt.Sprint(round, strings.Repeat("d", 16_000))
			if saving = s.succeeds(s.api.Request(h.Bind("program", "doc", "").WithData(draft))); saving {
				s.saved = nil
			}
			s.saved = append(s.saved, draft)
		}
		newcomer := fmt.Sprint("newcomer", round)
		if !s.succeeds(h.Visit(newcomer, "/")) {
			return true
		}
		s.admitted = append(s.admitted, newcomer)
		return false
	})
}

func (s *ailingSite) expectHoldersWork() {
	s.Expect(h.Admitted, h.Visit("alice", "/"))
	s.api.Expect(1, h.CheckIn("program"))
	info := s.api.Info()
	for _, user := range s.admitted {
		if !slices.Contains(info.Holders("seats"), user) {
			s.t.Fatalf("%s has lost the seat", user)
		}
	}
	if !slices.ContainsFunc(info.Bindings, func(b h.Binding) bool { return slices.Contains(s.saved, b.Data) }) {
		s.t.Fatal("the last draft that was acknowledged is lost")
	}
}

// expectRecovery writes more than any room that was left.
func (s *ailingSite) expectRecovery() {
	h.Eventually(s.t, "the store recovers", func() bool { return s.succeeds(h.Visit("bob", "/")) })
	s.admitted, s.saved = append(s.admitted, "bob"), []string{strings.Repeat("e", 16_000)}
	s.api.Expect(1, slices.Repeat([]h.Call{h.Bind("program", "doc", "").WithData(s.saved[0])}, 140)...)
	s.Kill()
	s.Start()
	s.expectHoldersWork()
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	mounted, dir := mountSmallDisk(t, disk), filepath.Join(disk, "arcs")
	s := startAilingSite(t, dir)
	var mend func()
	if mounted {
		mend = fillDisk(t, disk)
	} else {
		mend = limitFiles(t, s.Server)
	}
	s.useUpRoom()
	s.expectHoldersWork()
	s.AwaitLog("store failed", dir, "free space")

	if mounted {
		for _, stop := range []func(){s.Kill, s.Stop} {
			stop()
			s.Start()
			s.expectHoldersWork()
		}
		s.useUpRoom()
		h.ExpectError(t, s.Reload(storeAt(filepath.Join(disk, "new"), "arcs_api")), "no space left", "free space")
		expectAbsent(t, filepath.Join(disk, "new"))
	}
	mend()
	s.expectRecovery()
}

func TestReadOnlyDirectory(t *testing.T) {
	t.Parallel()
	obeyModes(t)
	dir := t.TempDir()
	s := startAilingSite(t, dir)
	mend := makeReadOnly(t, dir)
	s.useUpRoom()
	s.expectHoldersWork()
	s.AwaitLog("store failed", "permission denied", dir+" and its files writable")
	mend()
	s.expectRecovery()

	s.Kill()
	mend = makeReadOnly(t, dir)
	files := h.ReadStore(t, dir)
	h.ExpectError(t, s.TryStart(), "permission denied", dir+" and its files writable")
	h.ExpectError(t, h.New(t, storeAt(filepath.Join(dir, "new"), "arcs_api")).TryStart(), "permission denied", "writable")
	h.ExpectSameStore(t, dir, files)
	mend()
	s.Start()
	s.expectHoldersWork()
}
