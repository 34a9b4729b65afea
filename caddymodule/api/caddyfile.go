package api

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("arcs_api", parseDirective)
	// Caddy puts a directive right beside the one it names. encode follows
	// request_header, so this precedes the gate whichever registers first.
	httpcaddyfile.RegisterDirectiveOrder("arcs_api", httpcaddyfile.After, "request_header")
}

func parseDirective(helper httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	handler := new(Handler)
	return handler, handler.UnmarshalCaddyfile(helper.Dispenser)
}

// UnmarshalCaddyfile reads this directive:
//
//	arcs_api [<matcher>] {
//		allow <range...>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if d.NextArg() {
		return d.Errf("unexpected %q: arcs_api takes only a matcher, such as /MyApp, and applications are declared in the global arcs block", d.Val())
	}
	for d.NextBlock(0) {
		switch d.Val() {
		case "allow":
			ranges, err := access.ReadAllow(d)
			if err != nil {
				return err
			}
			h.Allow = append(h.Allow, ranges...)
		default:
			return d.Errf("unknown arcs_api option %q: only allow goes here, and api_key goes in an application of the global arcs block", d.Val())
		}
	}
	return host.EndOfDirective(d)
}

var _ caddyfile.Unmarshaler = (*Handler)(nil)
