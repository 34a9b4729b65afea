package routes

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/caddyauth"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// The checks here are for mistakes that would refuse everyone. They fail a load only where that
// is certain. A plugin could set any placeholder, so beside one they leave it to the first request.

// Provider is a handler that has placeholders of its own.
type Provider interface{ Provides(key string) bool }

// Asker is a Gate that must send a request of its own before it can answer one.
type Asker interface {
	// Asks returns the URLs of those requests, which have the visitor's Host header.
	Asks() []string
}

// openEnded are the placeholders that Caddy knows only during some requests, or under names that the config chooses.
var openEnded = []string{
	"env.", "file.", "http.auth.", "http.error", "http.handlers.", "http.intercept.", "http.matchers.", "http.regexp.", "http.response.", "http.reverse_proxy.",
	"http.request.body", "http.request.cookie.", "http.request.host.labels.", "http.request.local", "http.request.orig_uri.", "http.request.remote.host/",
	"http.request.tls.", "http.request.uri.path.", "http.request.uuid", "http.request.duration", "http.shutting_down", "http.time_until_shutdown", headerPrefix, varsPrefix,
}

// sentByClient are the placeholders that have whatever the client wrote, unless a handler replaces it.
var sentByClient = []string{headerPrefix, "http.request.cookie.", "http.request.uri"}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// checkSources looks for a placeholder that nothing could ever set, or that only the client does.
func (s spot) checkSources(whole tree) error {
	if whole.hasPlugin() {
		return nil
	}
	for _, reading := range s.handler.(Reader).Reads() {
		for _, key := range keysIn(reading.Text) {
			sets := func(a assignment) bool { return a.key == key }
			provides := func(n node) bool { provider, ok := n.handler.(Provider); return ok && provider.Provides(key) }
			if key == userKey && reading.Required && !slices.ContainsFunc(assignmentsIn(s.before), sets) {
				return fmt.Errorf("%s would refuse everyone, because no login runs before it to set {%s}: put basic_auth or another authentication provider "+
					"before it in the same block, or set `user` to a placeholder such as a header that forward_auth copies", s, userKey)
			}
			if reading.Grants && hasAnyPrefix(key, sentByClient) && !slices.ContainsFunc(assignmentsIn(s.before), sets) {
				return fmt.Errorf("%s would let anyone in, because any client can send {%s} and nothing sets it first: put forward_auth before it "+
					"and copy that header, or if a proxy in front of Caddy sets it, add `allow` for the clients that come through that proxy", s, key)
			}
			if !caddyKnows(key) && !slices.ContainsFunc(assignmentsIn(whole), sets) && !whole.has(provides) {
				return fmt.Errorf("%s reads {%s}, which Caddy does not know and no map sets: check its spelling, "+
					"such as {header.Remote-User} in a Caddyfile or {http.request.header.Remote-User} in JSON", s, key)
			}
		}
	}
	return nil
}

func caddyKnows(key string) bool {
	if hasAnyPrefix(key, openEnded) {
		return true
	}
	_, known := replacerOf(sample{method: http.MethodGet, path: "/"}.request()).Get(key)
	return known
}

// hasPlugin reports whether any handler or matcher is beyond what this package can read.
func (t tree) hasPlugin() bool {
	return slices.ContainsFunc(t, func(n node) bool {
		switch handler := n.handler.(type) {
		case nil:
			return slices.ContainsFunc(everyMatcher(n.matchers), isPlugin) || n.inside.hasPlugin()
		case Gate:
			return slices.ContainsFunc(everyMatcher(decodeMatchers(handler.OwnMatchers())), isPlugin)
		case *caddyhttp.Invoke:
			return true
		case *caddyauth.Authentication:
			// Caddy's only provider is http_basic. Provisioning moves each from the first map to the second.
			providers := slices.AppendSeq(slices.Collect(maps.Keys(handler.ProvidersRaw)), maps.Keys(handler.Providers))
			return slices.ContainsFunc(providers, func(name string) bool { return name != "http_basic" })
		}
		return n.kind == unknown && isPlugin(n.handler)
	})
}

// isPlugin is false for Caddy's own modules, and for those beside this package.
func isPlugin(module any) bool {
	if module == nil {
		return false // Caddy reports a module that it lacks.
	}
	from := reflect.Indirect(reflect.ValueOf(module)).Type().PkgPath()
	ours := strings.TrimSuffix(reflect.TypeFor[node]().PkgPath(), "routes")
	return !strings.HasPrefix(from, "github.com/caddyserver/caddy/") && !strings.HasPrefix(from, ours)
}

// checkAsksItself looks for a gate whose own request would come back to it.
func (s spot) checkAsksItself(server *caddyhttp.Server) error {
	asker, asks := s.handler.(Asker)
	if !asks {
		return nil
	}
	for _, address := range asker.Asks() {
		if target, err := url.Parse(address); err == nil && listensAt(server, target) && s.certainlyGets(target.Path) {
			return fmt.Errorf("%s would refuse everyone, because its whoami URL leads back to the gate itself: "+
				"give the app's own address, as reverse_proxy has it, in place of %s", s, target.Host)
		}
	}
	return nil
}

// listensAt reports whether a URL is a loopback address of the server.
func listensAt(server *caddyhttp.Server, target *url.URL) bool {
	host, port := target.Hostname(), map[string]int{"http": 80, "https": 443}[target.Scheme]
	if given, err := strconv.Atoi(target.Port()); err == nil {
		port = given
	}
	if ip, err := netip.ParseAddr(host); host != "localhost" && (err != nil || !ip.IsLoopback()) {
		return false
	}
	return slices.ContainsFunc(server.Listen, func(listen string) bool {
		address, err := caddy.ParseNetworkAddress(listen)
		return err == nil && (address.Host == "" || address.Host == host) && int(address.StartPort) <= port && port <= int(address.EndPort)
	})
}

// certainlyGets reports whether a request for a path gets to the gate, if it has the host of one that did.
func (s spot) certainlyGets(path string) bool {
	byHostAlone := func(sets caddyhttp.MatcherSets) bool {
		return !slices.ContainsFunc(slices.Concat(sets...), func(matcher any) bool { _, isHost := matcher.(*caddyhttp.MatchHost); return !isHost })
	}
	matches := func(sets caddyhttp.MatcherSets) bool {
		return byHostAlone(sets) || len(sets) == 1 && len(sets[0]) == 1 && namesPath(sets, path)
	}
	mayDivert := func(n node) bool {
		otherSite := n.handler == nil && n.terminal && len(n.matchers) > 0 && byHostAlone(n.matchers)
		return !otherSite && (n.handler == nil || n.kind != neutral && n.kind != preparing || is[*rewrite.Rewrite](n))
	}
	return matches(decodeMatchers(s.handler.(Gate).OwnMatchers())) && !slices.ContainsFunc(s.passed, mayDivert) &&
		!slices.ContainsFunc(s.blocks, func(block enclosure) bool { return !matches(block.matchers) })
}
