package routes

import (
	"encoding/json"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Caddy has no hook that runs once all routes are loaded and that `caddy
// validate` also runs. So the checks run from a handler's Provision, when the
// routes around and after that handler are still JSON. The functions here decode
// that JSON into copies of the modules, which are read but never run. They ignore
// its mistakes, which Caddy reports when it gets there.

func handlersOf(route caddyhttp.Route) []caddyhttp.MiddlewareHandler {
	if route.HandlersRaw == nil {
		return route.Handlers
	}
	var handlers []caddyhttp.MiddlewareHandler
	for _, raw := range route.HandlersRaw {
		var name struct{ Handler string }
		_ = json.Unmarshal(raw, &name)
		if handler, ok := decode("http.handlers."+name.Handler, raw).(caddyhttp.MiddlewareHandler); ok {
			handlers = append(handlers, handler)
		}
	}
	return handlers
}

func matchersOf(route caddyhttp.Route) caddyhttp.MatcherSets {
	if route.MatcherSetsRaw == nil {
		return route.MatcherSets
	}
	return decodeMatchers(route.MatcherSetsRaw)
}

func decodeMatchers(rawSets caddyhttp.RawMatcherSets) (sets caddyhttp.MatcherSets) {
	for _, rawSet := range rawSets {
		var set caddyhttp.MatcherSet
		for name, raw := range rawSet {
			matcher := decode("http.matchers."+name, raw)
			if not, ok := matcher.(*caddyhttp.MatchNot); ok {
				not.MatcherSets = decodeMatchers(not.MatcherSetsRaw)
			}
			set = append(set, matcher)
		}
		sets = append(sets, set)
	}
	return sets
}

func decode(id string, raw json.RawMessage) caddy.Module {
	info, err := caddy.GetModule(id)
	if err != nil {
		return nil
	}
	module := info.New()
	_ = json.Unmarshal(raw, module)
	return module
}
