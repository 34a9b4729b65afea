// Command xcaddy is Caddy with its standard modules and caddy-arcs.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddy-arcs/caddy-arcs"
)

func main() {
	caddycmd.Main()
}
