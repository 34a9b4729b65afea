//go:build ci && unix && !race

package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

var skewed struct {
	once   sync.Once
	binary string
	err    error
}

func TestMain(m *testing.M) { h.Main(m) }

// binary is ./xcaddy, except that its engine's wall clock is off by WALL_OFFSET.
// Go reads the clock without the C library, so faketime cannot do that.
func binary(t *testing.T) string {
	t.Helper()
	skewed.once.Do(func() { skewed.binary, skewed.err = buildSkewed(h.Root(t), t.TempDir()) })
	h.Check(t, skewed.err)
	return skewed.binary
}

func buildSkewed(root, dir string) (string, error) {
	const usual, offset = "options.Wall = time.Now", "options.Wall = skewedWall()"
	original := filepath.Join(root, "arcs", "engine", "engine.go")
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	if !bytes.Contains(source, []byte(usual)) {
		return "", fmt.Errorf("cannot skew the clock: %s no longer has %q", original, usual)
	}
	changed, overlay := filepath.Join(dir, "engine.go"), filepath.Join(dir, "overlay.json")
	files, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{
		original: changed,
		filepath.Join(root, "arcs", "engine", "skewed_wall.go"): filepath.Join(root, "integration", "cluster", "testdata", "wall.go"),
	}})
	source = bytes.Replace(source, []byte(usual), []byte(offset), 1)
	if err := errors.Join(err, os.WriteFile(changed, source, 0o600), os.WriteFile(overlay, files, 0o600)); err != nil {
		return "", err
	}
	return h.Build(root, "skewed", "-overlay", overlay)
}
