package dashboard

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("arcs_dashboard", parseDirective)
	// This follows basic_auth and forward_auth, and precedes the gate.
	httpcaddyfile.RegisterDirectiveOrder("arcs_dashboard", httpcaddyfile.After, "request_header")
}

func parseDirective(helper httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	handler := new(Handler)
	return handler, handler.UnmarshalCaddyfile(helper.Dispenser)
}

// UnmarshalCaddyfile reads this directive:
//
//	arcs_dashboard [<matcher>] {
//		allow <range...>
//		admins <user...>
//		user <placeholder>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if d.NextArg() {
		return d.Errf("unexpected %q: arcs_dashboard takes only a matcher, such as /seats, and shows every application", d.Val())
	}
	for d.NextBlock(0) {
		switch d.Val() {
		case "allow":
			ranges, err := access.ReadAllow(d)
			if err != nil {
				return err
			}
			h.Allow = append(h.Allow, ranges...)
		case "admins":
			users := d.RemainingArgs()
			if len(users) == 0 {
				return d.Err("admins needs a user, as in `admins alice`")
			}
			if err := checkAdmins(users); err != nil {
				return d.WrapErr(err)
			}
			h.Admins = append(h.Admins, users...)
		case "user":
			if h.User != "" || !d.AllArgs(&h.User) || h.User == "" {
				return d.Err("user takes one placeholder, once, as in `user {header.Remote-User}`")
			}
			if err := checkUser(h.User); err != nil {
				return d.WrapErr(err)
			}
		default:
			return d.Errf("unknown arcs_dashboard option %q: the options are allow, admins and user", d.Val())
		}
	}
	return host.EndOfDirective(d)
}

var _ caddyfile.Unmarshaler = (*Handler)(nil)
