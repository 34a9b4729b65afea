//go:build ci

package api

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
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
	cli.NewOperator(t, source.Server).Run("export", file)

	t.Run("a store in use refuses before it reads", func(t *testing.T) {
		s := startCapped(t, 96)
		s.api.Expect(1, h.Begin("alice", ""))
		cli.NewOperator(t, s.Server).Fails(cli.ExitRefused, "not empty", "import", file)
	})

	t.Run("leases that fit are imported", func(t *testing.T) {
		s := startCapped(t, 192, "GOMEMLIMIT=128MiB")
		h.ExpectMention(t, cli.NewOperator(t, s.Server).Run("import", file), "200000 users")
		if left, err := filepath.Glob(filepath.Join(filepath.Dir(s.StoreDir()), ".arcs-*")); left != nil || err != nil {
			t.Errorf("the import left %v (%v)", left, err)
		}
	})

	t.Run("leases that do not fit are refused", func(t *testing.T) {
		s := startCapped(t, 112, "GOMEMLIMIT=48MiB")
		op := cli.NewOperator(t, s.Server)
		op.Fails(cli.ExitRefused, "80% of its memory limit of 48 MiB", "import", file)
		h.ExpectRows(t, s.api.Info())
		_, small := cli.SmallExport(t)
		op.Reading(bytes.NewReader(small)).Run("import")
	})

	// The records of an application that is not asked for take no memory.
	t.Run("a file with no end is refused", func(t *testing.T) {
		export, err := os.ReadFile(file)
		h.Check(t, err)
		afterRecord := func(at int) int { return at + 4 + int(binary.BigEndian.Uint32(export[at:])) }
		third := afterRecord(afterRecord(bytes.IndexByte(export, '\n') + 1))
		padded := io.MultiReader(bytes.NewReader(export[:third]), &endless{data: export[third:afterRecord(third)]})
		s := startCapped(t, 112, "GOMEMLIMIT=24MiB")
		cli.NewOperator(t, s.Server).Reading(padded).Fails(cli.ExitRefused, "4 times its memory limit", "import", "--application", "other")
	})
}
