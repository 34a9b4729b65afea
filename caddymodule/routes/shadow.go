package routes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// checkNoBlockAnswersFirst looks for earlier blocks, such as another handle, that
// serve the app at every path that the gate is for. It fails a load, so it speaks
// only when it is certain.
func (s spot) checkNoBlockAnswersFirst() error {
	// After a rewrite, the gate's paths and the block's cannot be compared.
	if s.before.has(is[*rewrite.Rewrite]) {
		return nil
	}
	conditions := []caddyhttp.MatcherSets{decodeMatchers(s.handler.(Gate).OwnMatchers())}
	for _, block := range s.blocks {
		conditions = append(conditions, block.matchers)
	}
	served := s.pathsServedFirst()
	isLeft := func(path string) bool {
		return !slices.ContainsFunc(served, func(pattern string) bool { return covers(pattern, path) })
	}
	for _, condition := range conditions {
		if paths := requiredPaths(condition); len(paths) > 0 && !slices.ContainsFunc(paths, isLeft) {
			return fmt.Errorf("no request gets to %s, because the app is served at %s before it: "+
				"put the two in one block, with the gate first", s, strings.Join(paths, " "))
		}
	}
	return nil
}

// pathsServedFirst lists the path patterns at which an earlier block serves
// every request with the app, and has no gate of its own.
func (s spot) pathsServedFirst() (patterns []string) {
	for i, block := range s.passed {
		servesApp := slices.ContainsFunc(block.inside, func(n node) bool { return n.kind == serving })
		if !servesApp || block.inside.has(is[Gate]) || s.canSkip(block, s.passed[:i]) {
			continue
		}
		for _, set := range block.matchers {
			if len(set) == 1 {
				patterns = append(patterns, requiredPaths(caddyhttp.MatcherSets{set})...)
			}
		}
	}
	return patterns
}

// canSkip reports whether a request that matches the block can still get to the
// gate. It can by entering an earlier block of the same group and coming out
// again, unless the gate is in that group too.
func (s spot) canSkip(block node, earlier tree) bool {
	if block.group == "" || slices.ContainsFunc(s.blocks, func(own enclosure) bool { return own.group == block.group }) {
		return false
	}
	return slices.ContainsFunc(earlier, func(rival node) bool { return rival.group == block.group && !isDeadEnd(rival) })
}

// requiredPaths returns path patterns, one of which a request must match to
// match the sets. It returns none if some set has no path matcher.
func requiredPaths(sets caddyhttp.MatcherSets) (patterns []string) {
	for _, set := range sets {
		before := len(patterns)
		for _, matcher := range set {
			if path, ok := matcher.(*caddyhttp.MatchPath); ok {
				patterns = append(patterns, *path...)
			}
		}
		if len(patterns) == before {
			return nil
		}
	}
	return patterns
}

// covers reports whether the outer pattern is sure to match every path that the
// inner one does. That is plain only if they are equal, or the outer is a prefix
// with no other wildcard, escape or placeholder.
func covers(outer, inner string) bool {
	outer, inner = strings.ToLower(outer), strings.ToLower(inner)
	prefix, isPrefix := strings.CutSuffix(outer, "*")
	return outer == inner || isPrefix && !strings.ContainsAny(prefix, `*?[\%{`) && strings.HasPrefix(inner, prefix)
}
