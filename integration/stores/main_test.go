// Package stores tests that leases outlast restarts, reloads, crashes and damage to the file store.
package stores

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
