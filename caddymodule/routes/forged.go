package routes

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	"go.uber.org/zap"
)

// loginHeader is a header that a handler believes, and that a login sets on only
// some of the requests that get to the handler.
type loginHeader struct {
	name    string
	sources []source
}

// source is a handler that sets a header. It is known to have run either by the
// header's value, which it makes from the placeholders in from, or by the blocks that it is in.
type source struct {
	from   string
	blocks []enclosure
}

func (s spot) loginHeaders(readings []Reading) (found []loginHeader) {
	f := s.flow(readings)
	for _, u := range f.uses {
		name, isHeader := strings.CutPrefix(u.key, headerPrefix)
		earlier := slices.DeleteFunc(assignmentsIn(s.before), func(a assignment) bool { return a.key != u.key })
		alwaysSet := slices.ContainsFunc(earlier, func(a assignment) bool { return a.always })
		if isHeader && !alwaysSet && !s.alwaysDeletes(name) && slices.ContainsFunc(earlier, f.comesFromLogin) {
			found = append(found, loginHeader{name, s.sourcesOf(u.key)})
		}
	}
	return found
}

func (s spot) alwaysDeletes(header string) bool {
	return slices.ContainsFunc(s.before, func(n node) bool {
		handler, ok := n.handler.(*headers.Handler)
		return ok && handler.Request != nil && slices.ContainsFunc(handler.Request.Delete, func(pattern string) bool {
			matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(header)) // A bad pattern names no header.
			return matched
		})
	})
}

func (s spot) sourcesOf(key string) (sources []source) {
	readsIt := func(block enclosure) bool { return slices.Contains(keysIn(readingOf(block.matchers).Text), key) }
	for _, setter := range s.before.spots(func(n node) bool { return n.kind == preparing }, spot{}) {
		for _, a := range assignmentsOf(setter.handler) {
			// The value is the surer sign of a forward_auth, but Caddy forgets its reply at the next one.
			// A block that asks whether the header is missing no longer matches once it has set it.
			byValue := a.login && !setter.after.has(is[*reverseproxy.Handler]) || slices.ContainsFunc(setter.blocks, readsIt)
			if a.key == key && byValue {
				sources = append(sources, source{from: a.from})
			} else if a.key == key {
				sources = append(sources, source{blocks: setter.blocks})
			}
		}
	}
	return sources
}

// ForgedHeader names a header that the handler would believe, and that came from
// the client because the request is outside the matcher of the login that sets
// it. It returns "" if there is none.
func (p Position) ForgedHeader(r *http.Request) string {
	return cmp.Or(p.around(r).forgedHeaders(r)...)
}

func (s *surroundings) forgedHeaders(r *http.Request) (names []string) {
	for _, header := range s.loginHeaders {
		value := strings.Join(r.Header[header.name], ",")
		ran := func(setter source) bool {
			if setter.blocks == nil {
				return replacerOf(r).ReplaceAll(setter.from, "") == value
			}
			return s.rewrites.entered(r, setter.blocks)
		}
		if value != "" && !slices.ContainsFunc(header.sources, ran) {
			names = append(names, header.name)
		}
	}
	return names
}

// checkBlocksTrust looks for such a header in the matcher of a gate's block. A client
// that forged it could keep Caddy from running the gate, which then cannot check.
func (s spot) checkBlocksTrust(log *zap.Logger) error {
	for _, header := range s.loginHeaders(s.blockReadings()) {
		problem := fmt.Errorf("%s is in a block that would believe the client's own %s header, in requests that the login's matcher leaves out: "+
			"make the block's matcher the gate's own matcher (in JSON, the handler's \"match\")", s, header.name)
		// Other matchers, or an earlier block that takes those requests, may keep them from the gate.
		narrows := func(block enclosure) bool { return slices.ContainsFunc(everyMatcher(block.matchers), s.readsURL) }
		if !slices.ContainsFunc(s.blocks, narrows) && len(s.handler.(Gate).OwnMatchers()) == 0 && len(s.passed) == len(s.before) {
			return problem
		}
		log.Warn("some requests may miss a gate", zap.Error(problem))
	}
	return nil
}
