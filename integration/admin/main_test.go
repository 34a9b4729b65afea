// Package admin tests what operators use: the commands, the dashboard and the metrics.
package admin

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
