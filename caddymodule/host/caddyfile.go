package host

import "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

// EndOfDirective refuses words after a directive's block. If that is empty,
// Caddy's dispenser stops short of them.
func EndOfDirective(d *caddyfile.Dispenser) error {
	if d.Next() {
		return d.Errf("unexpected %q after the closing brace: put each option on a line of its own inside the block", d.Val())
	}
	return nil
}
