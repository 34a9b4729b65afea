// Package site tests gates and the API beside the other directives of a Caddyfile.
package site

import (
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) { h.Main(m) }
