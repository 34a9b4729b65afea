package routes

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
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
		if err := cmp.Or(s.checkNothingAnswersFirst(), s.checkNoBlockAnswersFirst(), s.checkBlocks(ctx.Logger())); err != nil {
			return err
		}
		s.checkLaterFallbacks(ctx.Logger())
	}
	for _, s := range whole.spots(is[Reader], spot{}) {
		if err := s.checkTrust(); err != nil {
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

// checkBlocks looks for a rewrite that takes requests past a block that the gate
// is in. A gate can see through rewrites, but only if Caddy runs it.
func (s spot) checkBlocks(log *zap.Logger) error {
	for _, block := range s.blocks {
		paths := pathsOf(block.matchers)
		for _, fixed := range fixedRewrites(s.before[:block.start]) {
			if len(paths) == 0 || !fixed.takes(paths) || namesPath(block.matchers, fixed.path) {
				continue
			}
			problem := fmt.Errorf("%s is in a block for %s, but Caddy first rewrites those requests to %s, so they miss the gate: "+
				"move the rewrite or try_files into a later block, or move the gate out of its block and make that path the gate's own matcher "+
				"(in JSON, the handler's \"match\")", s, strings.Join(paths, " "), fixed.path)
			if !fixed.mayMeanToSpare(block.node) {
				return problem
			}
			log.Warn("some requests miss a gate", zap.Error(problem))
		}
	}
	return nil
}

// takes reports whether the rewrite applies to requests that match these patterns.
func (f fixedRewrite) takes(patterns []string) bool {
	names := func(sets caddyhttp.MatcherSets) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return namesPath(sets, pattern) })
	}
	leavesThemOut := func(matcher any) bool {
		not, ok := matcher.(*caddyhttp.MatchNot)
		return ok && names(not.MatcherSets)
	}
	return !f.nested && (f.isFallback() || names(f.matchers)) && !slices.ContainsFunc(slices.Concat(f.matchers...), leavesThemOut)
}

var endsInExtension = regexp.MustCompile(`\.\w+\$?$`)

// mayMeanToSpare reports whether the block may be meant for just the requests
// that the rewrite spares, such as those for downloads or scripts that exist.
func (f fixedRewrite) mayMeanToSpare(block node) bool {
	if fileMatcherIn(f.matchers) == nil {
		// With no matcher, or just the path, it spares none of the block's requests.
		return len(everyMatcher(f.matchers)) > len(pathsOf(f.matchers))
	}
	namesFiles := slices.ContainsFunc(pathsOf(block.matchers), endsInExtension.MatchString)
	return namesFiles || block.inside.has(is[*fileserver.FileServer]) || len(fixedRewrites(block.inside)) > 0
}

// checkLaterFallbacks warns of a gate that is written for the path that
// php_fastcgi, or a later try_files, only gives requests after they have passed it.
func (s spot) checkLaterFallbacks(log *zap.Logger) {
	own := decodeMatchers(s.handler.(Gate).OwnMatchers())
	for _, fixed := range fixedRewrites(s.after) {
		if fixed.isFallback() && namesPath(own, fixed.path) && !namesPath(own, "/any/other") {
			log.Warn("a gate misses requests that are rewritten after it", zap.Error(fmt.Errorf(
				"%s is for %s, and other paths are rewritten to %s once they have passed it: match the paths that visitors ask for, or leave the path out",
				s, strings.Join(pathsOf(own), " "), fixed.path)))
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
	ctx := context.WithValue(context.Background(), caddy.ReplacerCtxKey, caddy.NewEmptyReplacer())
	r := (&http.Request{URL: &url.URL{Path: requestPath}}).WithContext(ctx)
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
