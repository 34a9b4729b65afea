// Package client tests the Go client against the built binary.
package client

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
