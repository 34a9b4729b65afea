package integration

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// endless repeats its bytes for ever.
type endless struct {
	data []byte
	next int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.data[e.next:])
	e.next = (e.next + n) % len(e.data)
	return n, nil
}

// The export has 24 MB, and its leases take about 70 MiB of memory.
func TestImportsKeepToTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const holders = 200_000
	source, file := startCapped(t, 512), filepath.Join(t.TempDir(), "backup")
	source.succeed(2*holders, 1000, func(n int) string {
		user := fmt.Sprintf("user%07d@example.com", n/2)
		if n%2 == 0 {
			return beginJSON(user)
		}
		return bindJSON(user, fmt.Sprint("document", n/2), "")
	})
	operator{t: t, server: source.Server}.run("export", file)

	t.Run("a store in use refuses before it reads", func(t *testing.T) {
		s := startCapped(t, 96)
		s.api.Expect(1, h.Begin("alice", ""))
		operator{t: t, server: s.Server}.fails(exitRefused, "not empty", "import", file)
	})

	t.Run("leases that fit are imported", func(t *testing.T) {
		s := startCapped(t, 192, "GOMEMLIMIT=128MiB")
		expectMention(t, operator{t: t, server: s.Server}.run("import", file), "200000 users")
		if left, err := filepath.Glob(filepath.Join(filepath.Dir(s.StoreDir()), ".arcs-*")); left != nil || err != nil {
			t.Errorf("the import left %v (%v)", left, err)
		}
	})

	t.Run("leases that do not fit are refused", func(t *testing.T) {
		s := startCapped(t, 112, "GOMEMLIMIT=48MiB")
		op := operator{t: t, server: s.Server}
		op.fails(exitRefused, "80% of its memory limit of 48 MiB", "import", file)
		expectRows(t, s.api.Info())
		_, small := smallExport(t)
		op.reading(bytes.NewReader(small)).run("import")
	})

	// The records of an application that is not asked for take no memory.
	t.Run("a file with no end is refused", func(t *testing.T) {
		export, err := os.ReadFile(file)
		h.Check(t, err)
		afterRecord := func(at int) int { return at + 4 + int(binary.BigEndian.Uint32(export[at:])) }
		third := afterRecord(afterRecord(bytes.IndexByte(export, '\n') + 1))
		padded := io.MultiReader(bytes.NewReader(export[:third]), &endless{data: export[third:afterRecord(third)]})
		s := startCapped(t, 112, "GOMEMLIMIT=24MiB")
		operator{t, s.Server, padded}.fails(exitRefused, "4 times its memory limit", "import", "--application", "other")
	})
}
