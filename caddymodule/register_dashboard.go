package caddymodule

import _ "github.com/caddy-arcs/caddy-arcs/caddymodule/dashboard" // registers arcs_dashboard
