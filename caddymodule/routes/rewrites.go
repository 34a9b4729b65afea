package routes

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// Match reports whether the matchers match the request, either as it is now or
// as it was before one of its rewrites. As in Caddy, no matchers match everything.
func (p Position) Match(r *http.Request, sets caddyhttp.MatcherSets) (bool, error) {
	if len(sets) == 0 {
		return true, nil
	}
	around := p.around(r)
	// A header that the client has forged must not get its request past the gate.
	for _, name := range around.forgedHeaders(r) {
		defer func(values []string) { r.Header[name] = values }(r.Header[name])
		delete(r.Header, name)
	}
	_, matched, err := around.rewrites.find(r, sets)
	return matched, err
}

// AsMatched calls read while the request has the method and URL for which the
// matchers match, so that Caddy's placeholders give those.
func (p Position) AsMatched(r *http.Request, sets caddyhttp.MatcherSets, read func() error) error {
	if rewritten(r) {
		if matching, matched, err := p.around(r).rewrites.find(r, sets); err != nil {
			return err
		} else if matched {
			defer versionOf(r).putIn(r)
			matching.putIn(r)
		}
	}
	return read()
}

// version is a request's method and URL at some point on its way.
type version struct {
	method string
	url    url.URL
}

func versionOf(r *http.Request) version { return version{r.Method, *r.URL} }

// putIn changes the request in place, since Caddy's placeholders would not see a copy.
func (v version) putIn(r *http.Request) { r.Method, *r.URL = v.method, v.url }

func originalOf(r *http.Request) (method string, u *url.URL) {
	original := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	return original.Method, original.URL
}

func replacerOf(r *http.Request) *caddy.Replacer {
	return r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
}

// keepingCaptures returns a copy of the request, with the same URL, for running
// matchers again. They store what they capture in the replacer, so it has its own.
func keepingCaptures(r *http.Request) *http.Request {
	scratch := caddy.NewEmptyReplacer()
	scratch.Map(replacerOf(r).Get)
	copied := r.WithContext(context.WithValue(r.Context(), caddy.ReplacerCtxKey, scratch))
	// A matcher that read the body would put it back only in the copy.
	copied.Body = http.NoBody
	return copied
}

func rewritten(r *http.Request) bool {
	method, u := originalOf(r)
	return r.Method != method || r.URL.Path != u.Path || r.URL.RawQuery != u.RawQuery
}

// earlierRewrites are the rewrites that come before a handler. Caddy keeps only a
// request's first version and its latest, so those between, such as the one that
// handle_path leaves, are worked out by doing the rewrites again.
type earlierRewrites struct {
	// repeatable leaves out fallbacks, and rewrites that would read the disk.
	repeatable    tree
	fallbackPaths []string
}

func rewritesIn(before tree) (e earlierRewrites) {
	e.fallbackPaths = fallbackPaths(node{inside: before})
	e.repeatable = before.without(func(n node) bool {
		return !(tree{n}).has(is[*rewrite.Rewrite]) || fileMatcherIn(n.matchers) != nil
	})
	return e
}

// find returns the first of the request's versions that the matchers match.
func (e earlierRewrites) find(r *http.Request, sets caddyhttp.MatcherSets) (matching version, matched bool, err error) {
	if !rewritten(r) {
		matched, err = sets.AnyMatchWithError(r)
		return matching, matched, err
	}
	defer versionOf(r).putIn(r)
	versions := e.versions(r)
	for i, v := range versions {
		v.putIn(r)
		if matched, err = sets.AnyMatchWithError(r); matched || err != nil {
			return v, matched, err
		}
		if i == 0 {
			// Inside handle_path /shop/*, `not path /health` leaves out /shop/health.
			// It must stay out, though it would match with its prefix back on.
			sets = slices.DeleteFunc(slices.Clone(sets), func(set caddyhttp.MatcherSet) bool { return onlyExcludes(set, r) })
			if len(sets) == 0 {
				break
			}
		}
	}
	return matching, false, nil
}

// entered reports whether each of the blocks matches some version of the request.
func (e earlierRewrites) entered(r *http.Request, blocks []enclosure) bool {
	return !slices.ContainsFunc(blocks, func(block enclosure) bool {
		_, matched, _ := e.find(keepingCaptures(r), block.matchers) // A matcher that fails does not match.
		return !matched
	})
}

// onlyExcludes reports, of a set that does not match the request, whether that is
// only because it leaves the request's path out. A matcher that leaves paths out
// is known by its matching a request that has no path at all.
func onlyExcludes(set caddyhttp.MatcherSet, r *http.Request) bool {
	matches := func(matcher any) bool {
		matched, _ := caddyhttp.MatcherSet{matcher}.MatchWithError(r) // A matcher that fails does not match.
		return matched
	}
	unmatched := slices.DeleteFunc(slices.Clone(set), matches)
	defer versionOf(r).putIn(r)
	r.URL.Path, r.URL.RawPath = "", ""
	return len(slices.DeleteFunc(unmatched, matches)) == 0
}

// versions lists the request's versions, the latest first. If a fallback gave
// the request its path, the list starts with the path that was asked for instead.
// It leaves the request at any of them.
func (e earlierRewrites) versions(r *http.Request) []version {
	latest := versionOf(r)
	method, original := originalOf(r)
	versions := []version{{method, *original}}
	if len(e.repeatable) > 0 {
		versions = e.repeat(r, versions)
	}
	asked := versions[len(versions)-1].url
	if e.isFallback(latest.url.Path) {
		// In a site that has no root, try_files leaves out the leading slash.
		latest.url.Path = path.Clean("/" + latest.url.Path)
		versions = append(versions, latest)
		latest.url.Path, latest.url.RawPath = asked.Path, asked.RawPath
	}
	versions = append(versions, latest)
	slices.Reverse(versions)
	return slices.Compact(versions)
}

func (e earlierRewrites) isFallback(requestPath string) bool {
	return len(e.fallbackPaths) > 0 && slices.Contains(e.fallbackPaths, path.Clean("/"+requestPath))
}

// repeat starts from the request's first version, and appends each that the rewrites make of it.
func (e earlierRewrites) repeat(r *http.Request, versions []version) []version {
	w := walk{request: keepingCaptures(r)}
	versions[0].putIn(w.request)
	w.through(e.repeatable, func(n node) bool {
		n.handler.(*rewrite.Rewrite).Rewrite(w.request, replacerOf(w.request))
		if !e.isFallback(w.request.URL.Path) {
			versions = append(versions, versionOf(w.request))
		}
		return true
	})
	return versions
}
