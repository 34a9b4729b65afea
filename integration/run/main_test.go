// Package run tests caddy arcs run, which runs a command under a lease.
package run

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
