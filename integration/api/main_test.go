// Package api tests the lease API in each protocol, with its events, jobs and limits.
package api

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
