package routes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
)

// Checker checks each server of one config once. The zero Checker is ready to use.
type Checker struct{ checked []*caddyhttp.Server }

// Check looks at all the routes of the server that ctx is provisioning. An error
// says what is wrong and how to mend it. What may be meant is only logged.
func (c *Checker) Check(ctx caddy.Context) error {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok || slices.Contains(c.checked, server) {
		return nil
	}
	c.checked = append(c.checked, server)
	whole := treeOf(server)
	for _, s := range whole.spots(is[Gate], spot{}) {
		if err := cmp.Or(s.checkNothingAnswersFirst(), s.checkNoBlockAnswersFirst(), s.checkBlocks(ctx), s.checkAsksItself(server)); err != nil {
			return err
		}
		s.checkLaterFallbacks(ctx.Logger())
	}
	for _, s := range whole.spots(is[Reader], spot{}) {
		if err := cmp.Or(s.checkTrust(), s.checkBlocksTrust(ctx.Logger()), s.checkSources(whole)); err != nil {
			return err
		}
	}
	return nil
}

// String names the handler in messages.
func (s spot) String() string {
	if described, ok := s.handler.(fmt.Stringer); ok {
		return described.String()
	}
	return caddy.GetModuleName(s.handler)
}

func (s spot) checkNothingAnswersFirst() error {
	for _, n := range s.before {
		if n.kind == serving {
			return fmt.Errorf("no request gets to %s, because %s runs before it and answers them all: "+
				"put the two in one block, with the gate first", s, caddy.GetModuleName(n.handler))
		}
	}
	return nil
}

// checkLaterFallbacks warns of a gate that is written for the path that
// php_fastcgi, or a later try_files, only gives requests after they have passed it.
func (s spot) checkLaterFallbacks(log *zap.Logger) {
	own := decodeMatchers(s.handler.(Gate).OwnMatchers())
	for _, fallback := range fallbackPaths(node{inside: s.after}) {
		if namesPath(own, fallback) && !namesPath(own, "/any/other") {
			log.Warn("a gate misses requests that are rewritten after it", zap.Error(fmt.Errorf(
				"%s is for %s, and other paths are rewritten to %s once they have passed it: match the paths that visitors ask for, or leave the path out",
				s, strings.Join(pathsOf(own), " "), fallback)))
		}
	}
}

// pathsOf lists the patterns of the path and path_regexp matchers.
func pathsOf(sets caddyhttp.MatcherSets) (patterns []string) {
	for _, matcher := range slices.Concat(sets...) {
		switch matcher := matcher.(type) {
		case *caddyhttp.MatchPath:
			patterns = append(patterns, *matcher...)
		case *caddyhttp.MatchPathRE:
			patterns = append(patterns, matcher.Pattern)
		}
	}
	return patterns
}

// namesPath reports whether a path or path_regexp matcher among these matches the path.
func namesPath(sets caddyhttp.MatcherSets, requestPath string) bool {
	r := sample{path: requestPath}.request()
	return slices.ContainsFunc(slices.Concat(sets...), func(matcher any) (matched bool) {
		switch matcher.(type) {
		case *caddyhttp.MatchPath, *caddyhttp.MatchPathRE:
			// The matcher may be a copy that Caddy has not provisioned.
			if matcher.(caddy.Provisioner).Provision(caddy.Context{}) == nil {
				matched, _ = caddyhttp.MatcherSet{matcher}.MatchWithError(r)
			}
		}
		return matched
	})
}
