package caddymodule

import (
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule/admin"     // registers the admin routes
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule/api"       // registers arcs_api
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule/command"   // registers caddy arcs
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule/dashboard" // registers arcs_dashboard
	_ "github.com/caddy-arcs/caddy-arcs/caddymodule/gate"      // registers arcs_gate
)
