// Package gate tests gates: seats, queues, activity, control requests and streams.
package gate

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
