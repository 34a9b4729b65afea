package caddymodule

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func init() {
	httpcaddyfile.RegisterGlobalOption(host.AppName, parseGlobalOption)
}

// parseGlobalOption adds to any earlier arcs block, so that imported files can
// each declare their own applications.
func parseGlobalOption(d *caddyfile.Dispenser, earlier any) (any, error) {
	app := new(App)
	if earlier, ok := earlier.(httpcaddyfile.App); ok {
		if err := json.Unmarshal(earlier.Value, app); err != nil {
			return nil, err
		}
	}
	if err := app.UnmarshalCaddyfile(d); err != nil {
		return nil, err
	}
	return httpcaddyfile.App{Name: host.AppName, Value: caddyconfig.JSON(app, nil)}, nil
}

// UnmarshalCaddyfile reads this global option:
//
//	arcs {
//		store <module> ...
//		application <id> {
//			max_users <n>
//			api_key <secret...>
//			callbacks <url-prefix...>
//			callback_secret <secret>
//			webhook <url> [<filter>]
//			pool <resource> <capacity>
//			ledger
//			alert <url> [<duration>]
//		}
//	}
func (a *App) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	ids := declaredIDs{}
	for id := range a.Declared {
		ids[strings.ToLower(id)] = id
	}
	d.Next()
	if d.NextArg() {
		return d.Errf("unexpected %q: arcs takes only a block, with store and application lines", d.Val())
	}
	for d.NextBlock(0) {
		var err error
		switch d.Val() {
		case "store":
			err = a.parseStore(d)
		case "application":
			err = a.parseApplication(d, ids)
		case "max_users", "api_key", "callbacks", "callback_secret", "webhook", "pool", "ledger", "alert":
			err = d.Errf("%s belongs to an application: put it in a block such as `application default { ... }`", d.Val())
		default:
			err = d.Errf("unknown arcs option %q: use store or application", d.Val())
		}
		if err != nil {
			return err
		}
	}
	return host.EndOfDirective(d)
}

func (a *App) parseStore(d *caddyfile.Dispenser) error {
	if a.StoreRaw != nil {
		return d.Err("store is given twice: keep one, which all applications use")
	}
	var known []string
	for _, module := range caddy.GetModules(storeNamespace) {
		known = append(known, module.ID.Name())
	}
	var name string
	d.Args(&name)
	if !slices.Contains(known, name) {
		return d.Errf("unknown store %q: write `store <kind> ...`, where the kind is one of: %s", name, strings.Join(known, ", "))
	}
	module, err := caddyfile.UnmarshalModule(d, storeNamespace+"."+name)
	if err != nil {
		return err
	}
	a.StoreRaw = caddyconfig.JSONModuleObject(module, "module", name, nil)
	return nil
}

var _ caddyfile.Unmarshaler = (*App)(nil)
