//go:build unix && !race

package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	// The tests only run the product. Linking it too makes go test's cache
	// notice when it changes.
	_ "github.com/caddy-arcs/caddy-arcs"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

var built struct {
	once sync.Once
	dir  string
	err  error
}

func TestMain(m *testing.M) {
	// These tests mostly wait. The command line is parsed later, and overrides this.
	err := flag.Set("test.parallel", "4")
	if err == nil {
		built.dir, err = os.MkdirTemp("", "caddy-arcs-")
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(built.dir)
	m.Run()
}

// binary is ./xcaddy, except that its engine's wall clock is off by WALL_OFFSET.
// Go reads the clock without the C library, so faketime cannot do that.
func binary(t *testing.T) string {
	t.Helper()
	built.once.Do(func() { built.err = buildSkewed(h.Root(t), built.dir) })
	h.Check(t, built.err)
	return h.Executable(built.dir)
}

func buildSkewed(root, dir string) error {
	const usual, skewed = "options.Wall = time.Now", "options.Wall = skewedWall()"
	original := filepath.Join(root, "arcs", "engine", "engine.go")
	source, err := os.ReadFile(original)
	if err != nil {
		return err
	}
	if !bytes.Contains(source, []byte(usual)) {
		return fmt.Errorf("cannot skew the clock: %s no longer has %q", original, usual)
	}
	changed, overlay := filepath.Join(dir, "engine.go"), filepath.Join(dir, "overlay.json")
	files, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		original: changed,
		filepath.Join(root, "arcs", "engine", "skewed_wall.go"): filepath.Join(root, "integration", "cluster", "testdata", "wall.go"),
	}})
	source = bytes.Replace(source, []byte(usual), []byte(skewed), 1)
	if err := errors.Join(err, os.WriteFile(changed, source, 0o600), os.WriteFile(overlay, files, 0o600)); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-w", "-o", h.Executable(dir), "./xcaddy")
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building ./xcaddy: %w\n%s", err, output)
	}
	return nil
}
