// Command caddy is Caddy with caddy-arcs, caddy-ratelimit and a stopwatch for
// handlers, so that the benchmark can compare them within one process.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"
	_ "github.com/mholt/caddy-ratelimit"

	_ "github.com/caddy-arcs/caddy-arcs"
)

func main() {
	caddycmd.Main()
}
