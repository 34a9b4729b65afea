package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// GoEnv returns one of the go command's settings.
func GoEnv(t T, name string) string {
	t.Helper()
	value, err := exec.Command("go", "env", name).Output()
	Check(t, err)
	return strings.TrimSpace(string(value))
}

// Root returns the directory of the checkout.
func Root(t T) string {
	t.Helper()
	return filepath.Dir(GoEnv(t, "GOMOD"))
}

// Executable returns the path of a Caddy binary in dir.
func Executable(dir string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(dir, "caddy.exe")
	}
	return filepath.Join(dir, "caddy")
}

var built struct {
	once   sync.Once
	binary string
	err    error
}

// Binary returns the path of ./xcaddy, built from the checkout as it is now.
// The binary has the race detector if this process does.
func Binary(t T) string {
	t.Helper()
	built.once.Do(func() {
		if UnderRaceDetector() {
			built.binary, built.err = Build(Root(t), "race", "-race")
		} else {
			built.binary, built.err = Build(Root(t), "plain")
		}
	})
	Check(t, built.err)
	return built.binary
}

// Build brings bin/test/<variant>/caddy up to date, and returns its path.
//
// Each package's tests are a process of their own, and linking Caddy is slow.
// So they take turns to build to one place. The go command links only if the
// binary there does not match the sources, the flags and the toolchain.
func Build(root, variant string, flags ...string) (string, error) {
	dir := filepath.Join(root, "bin", "test", variant)
	if err := errors.Join(os.MkdirAll(dir, 0o750), noteSources(root)); err != nil {
		return "", err
	}
	turn := flock.New(filepath.Join(dir, "lock"))
	if err := turn.Lock(); err != nil {
		return "", err
	}
	defer turn.Close()
	// Linking without debug information takes half the time, and without the
	// commit's name in the binary, a commit alone does not make it out of date.
	cmd := exec.Command("go", slices.Concat([]string{"build", "-ldflags=-w", "-buildvcs=false", "-o", Executable(dir)}, flags, []string{"./xcaddy"})...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building ./xcaddy: %w\n%s", err, output)
	}
	// go build touches a binary that is up to date, and go test would take that
	// for a change to what the tests ran, and never reuse a result.
	return Executable(dir), os.Chtimes(Executable(dir), time.Time{}, time.Unix(0, 0))
}

// noteSources lists the checkout's folders. go test reuses a result until
// something that the test process imported or looked at changes, and it cannot
// see what a child process compiles. Listing a folder counts as looking at the
// size and time of each file in it.
func noteSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || path == filepath.Join(root, "bin")) {
			return fs.SkipDir
		}
		return err
	})
}

// UnderRaceDetector reports whether this process has it, and so the Binary too.
func UnderRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
