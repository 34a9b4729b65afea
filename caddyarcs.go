// Package caddyarcs adds resource leases to Caddy: the arcs app, the arcs_gate
// handler and the arcs_api handler. Importing it registers them.
package caddyarcs

import (
	// Registers every module.
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule"
)
