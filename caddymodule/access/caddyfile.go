package access

import "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

// ReadAllow reads and checks the arguments of an allow line.
func ReadAllow(d *caddyfile.Dispenser) ([]string, error) {
	ranges := d.RemainingArgs()
	if len(ranges) == 0 {
		return nil, d.Err("allow needs an address or a range, as in `allow 10.0.0.0/8`")
	}
	if _, err := NewPolicy(ranges); err != nil {
		return nil, d.WrapErr(err)
	}
	return ranges, nil
}
