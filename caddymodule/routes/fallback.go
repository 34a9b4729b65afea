package routes

import (
	"path"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

const foundFileKey = "http.matchers.file.relative"

// fallbackPaths lists the targets of a block's fallbacks, at any depth. A fallback
// is a rewrite that sends whatever is left to one path, as in `try_files {path}
// /index.html` or `rewrite * /index.php`. That path is the app's entry point,
// which says nothing about the page that was asked for.
func fallbackPaths(block node) (paths []string) {
	takesTheRest := !slices.ContainsFunc(slices.Concat(block.matchers...), func(matcher any) bool {
		name := caddy.GetModuleName(matcher)
		return name != "file" && name != "not"
	})
	for _, n := range block.inside {
		paths = append(paths, fallbackPaths(n)...)
		rewriter, ok := n.handler.(*rewrite.Rewrite)
		if !ok || !takesTheRest {
			continue
		}
		target, _, _ := strings.Cut(rewriter.URI, "?")
		targets := []string{target}
		if files := fileMatcherIn(block.matchers); files != nil && target == "{"+foundFileKey+"}" {
			targets = files.TryFiles
		}
		for _, target := range targets {
			if isFixedPath(target) {
				paths = append(paths, path.Clean("/"+target))
			}
		}
	}
	return paths
}

// isFixedPath is false for an entry of try_files such as =404, which is an error to raise.
func isFixedPath(target string) bool {
	return target != "" && !strings.Contains(target, "{") && !strings.HasPrefix(target, "=")
}

// fileMatcherIn returns the matcher that looks for files, if there is one.
func fileMatcherIn(sets caddyhttp.MatcherSets) *fileserver.MatchFile {
	for _, matcher := range everyMatcher(sets) {
		if files, ok := matcher.(*fileserver.MatchFile); ok {
			return files
		}
	}
	return nil
}

// everyMatcher includes the matchers inside a `not`.
func everyMatcher(sets caddyhttp.MatcherSets) (all caddyhttp.MatcherSet) {
	for _, set := range sets {
		for _, matcher := range set {
			if not, ok := matcher.(*caddyhttp.MatchNot); ok {
				all = append(all, everyMatcher(not.MatcherSets)...)
			} else {
				all = append(all, matcher)
			}
		}
	}
	return all
}
