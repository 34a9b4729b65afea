package gate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("arcs_gate", parseDirective)
	httpcaddyfile.RegisterDirectiveOrder("arcs_gate", httpcaddyfile.Before, "encode")
}

func parseDirective(helper httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	g := new(Gate)
	return g, g.UnmarshalCaddyfile(helper.Dispenser)
}

// UnmarshalCaddyfile reads this directive:
//
//	arcs_gate [<matcher>] <resource> <capacity> {
//		application <id>
//		threshold <duration>
//		user <placeholder>
//		anonymous refuse|pass
//		fold_case
//		when_full refuse
//		status <code>
//	}
func (g *Gate) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	arguments := d.RemainingArgs()
	if len(arguments) != 2 {
		return d.Err("arcs_gate takes a resource and a capacity, as in `arcs_gate seats 20`; a first argument that starts with / or @ is a matcher")
	}
	g.Resource, g.Capacity = arguments[0], caddyhttp.WeakString(arguments[1])
	// Checking after each line puts its number on the error.
	if err := g.compile(); err != nil {
		return d.WrapErr(err)
	}

	options, seen := g.options(), map[string]bool{}
	for d.NextBlock(0) {
		name := d.Val()
		read, known := options[name]
		switch {
		case !known:
			return d.Errf("unknown arcs_gate option %q: the options are %s", name, strings.Join(slices.Sorted(maps.Keys(options)), ", "))
		case seen[name]:
			return d.Errf("%s is given twice: keep one", name)
		}
		seen[name] = true
		if err := read(d); err != nil {
			return err
		}
		if err := g.compile(); err != nil {
			return d.WrapErr(err)
		}
	}
	return nil
}

// option reads the rest of one line of the block.
type option func(*caddyfile.Dispenser) error

func (g *Gate) options() map[string]option {
	return map[string]option{
		"application": word(&g.Application, "MyApp"),
		"threshold":   duration(&g.Threshold),
		"user":        word(&g.User, "{header.Remote-User}"),
		"anonymous":   word(&g.Anonymous, "pass"),
		"fold_case":   flag(&g.FoldCase),
		"when_full":   word(&g.WhenFull, "refuse"),
		"status":      status(&g.Status),
	}
}

func word(into *string, example string) option {
	return func(d *caddyfile.Dispenser) error {
		if name := d.Val(); !d.AllArgs(into) || *into == "" {
			return d.Errf("%s takes one value, as in `%s %s`", name, name, example)
		}
		return nil
	}
}

func flag(into *bool) option {
	return func(d *caddyfile.Dispenser) error {
		if name := d.Val(); d.NextArg() {
			return d.Errf("%s takes no value: write it alone, or leave it out", name)
		}
		*into = true
		return nil
	}
}

func duration(into **caddy.Duration) option {
	return func(d *caddyfile.Dispenser) error {
		name, text := d.Val(), ""
		if err := word(&text, "10m")(d); err != nil {
			return err
		}
		parsed, err := caddy.ParseDuration(text)
		if err != nil {
			return d.Errf("%s is %q: give a duration with its unit, such as 90s or 10m", name, text)
		}
		*into = new(caddy.Duration(parsed))
		return nil
	}
}

func status(into *int) option {
	return func(d *caddyfile.Dispenser) (err error) {
		var text string
		if err := word(&text, "503")(d); err != nil {
			return err
		}
		if *into, err = strconv.Atoi(text); err != nil || *into == 0 {
			return d.Errf("status is %q: give an error status from 400 to 599, such as 429 or 503", text)
		}
		return nil
	}
}

var _ caddyfile.Unmarshaler = (*Gate)(nil)
