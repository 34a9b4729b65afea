package caddymodule

import (
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule/admin"   // registers the admin routes
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule/command" // registers caddy arcs
)
