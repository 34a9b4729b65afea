package routes

import (
	"path"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// fixedRewrite is a rewrite that gives many requests one and the same path.
type fixedRewrite struct {
	// matchers are those of the block that the rewrite is in.
	matchers caddyhttp.MatcherSets
	path     string
	// nested says that outer blocks narrow its requests further.
	nested bool
}

// isFallback reports whether the rewrite takes whatever is left, as in
// `try_files {path} /index.html` or `rewrite * /index.php`. Its path is then the
// app's entry point, which says nothing about the page that was asked for.
func (f fixedRewrite) isFallback() bool {
	for _, set := range f.matchers {
		for _, matcher := range set {
			switch matcher.(type) {
			case *fileserver.MatchFile, *caddyhttp.MatchNot:
			default:
				return false
			}
		}
	}
	return true
}

func fixedRewrites(t tree) []fixedRewrite { return fixedRewritesIn(node{inside: t}) }

func fixedRewritesIn(block node) (found []fixedRewrite) {
	for _, n := range block.inside {
		for _, inner := range fixedRewritesIn(n) {
			inner.nested = inner.nested || len(block.matchers) > 0 || block.group != ""
			found = append(found, inner)
		}
		rewriter, ok := n.handler.(*rewrite.Rewrite)
		if !ok {
			continue
		}
		target, _, _ := strings.Cut(rewriter.URI, "?")
		targets := []string{target}
		if files := fileMatcherIn(block.matchers); files != nil && target == "{http.matchers.file.relative}" {
			targets = files.TryFiles
		}
		for _, target := range targets {
			// An entry of try_files such as =404 is an error to raise.
			if target != "" && !strings.Contains(target, "{") && !strings.HasPrefix(target, "=") {
				found = append(found, fixedRewrite{matchers: block.matchers, path: path.Clean("/" + target)})
			}
		}
	}
	return found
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
