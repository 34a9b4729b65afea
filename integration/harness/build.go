package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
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
	once sync.Once
	dir  string
	err  error
}

// Binary builds ./xcaddy, once for each process, and returns its path. The
// binary has the race detector if this process does.
func Binary(t T) string {
	t.Helper()
	built.once.Do(func() { built.err = build(Root(t)) })
	Check(t, built.err)
	return Executable(built.dir)
}

// RemoveBinary deletes what Binary built. Call it before the process exits.
func RemoveBinary() {
	os.RemoveAll(built.dir)
}

func build(root string) (err error) {
	// No test can import a main package, but go test's cache notices a stat.
	if _, err = os.Stat(filepath.Join(root, "xcaddy", "main.go")); err != nil {
		return err
	}
	if built.dir, err = os.MkdirTemp("", "caddy-arcs-"); err != nil {
		return err
	}
	// Linking without debug information takes half the time.
	cmd := exec.Command("go", "build", fmt.Sprintf("-race=%t", UnderRaceDetector()),
		"-ldflags=-w", "-o", Executable(built.dir), "./xcaddy")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building ./xcaddy: %w\n%s", err, output)
	}
	return nil
}

// UnderRaceDetector reports whether this process has it, and so the Binary too.
func UnderRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
