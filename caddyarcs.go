// Package caddyarcs adds resource leases to Caddy: the arcs app, its gate, API and
// dashboard, and the caddy arcs commands. Importing it registers them.
package caddyarcs

import (
	// Registers every module.
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule"
)
