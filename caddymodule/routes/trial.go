package routes

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// trial takes samples through Caddy's own rewrites and matchers while a config
// loads. A sample has only a method and a URL, so the trial guesses the answer
// of any matcher that needs more, and never reads the disk.
type trial struct {
	ctx caddy.Context
	// filesMayExist says that a sample may name a file. If not, it is a page of the app.
	filesMayExist bool
	// missedFile says that try_files has looked for the current sample in vain.
	missedFile bool
}

func (s sample) request() *http.Request {
	r := &http.Request{Method: s.method, URL: &url.URL{Path: s.path, RawQuery: s.query}, Header: http.Header{}}
	return caddyhttp.PrepareRequest(r, caddy.NewReplacer(), nil, nil)
}

func (s sample) matches(sets caddyhttp.MatcherSets) bool {
	matched, _ := sets.AnyMatchWithError(s.request()) // A matcher that fails does not match.
	return matched
}

// run returns what the rewrites of a runnable tree make of a sample. rearranged
// says that one of them could make the same sample out of some other request.
func (t *trial) run(rewrites tree, s sample) (end sample, rearranged bool) {
	t.missedFile = false
	w, end := walk{request: s.request()}, s
	w.through(rewrites, func(n node) bool {
		// The config's own rewrite may not be provisioned yet. Caddy reports one that cannot be.
		if rewriter := *n.handler.(*rewrite.Rewrite); rewriter.Provision(t.ctx) == nil {
			rewriter.Rewrite(w.request, replacerOf(w.request))
			next := sample{w.request.Method, w.request.URL.Path, w.request.URL.RawQuery}
			end, rearranged = next, rearranged || next != end && rearranges(rewriter, s)
		}
		return true
	})
	return end, rearranged
}

var wholePart = regexp.MustCompile(`\{http\.(request\.uri(\.path|\.query|\.prefixed_query)?|matchers\.file\.relative)\}`)

// rearranges reports whether a rewrite does more than replace what the sample
// has, add to its ends or strip them.
func rearranges(rewriter rewrite.Rewrite, s sample) bool {
	target, query, _ := strings.Cut(rewriter.URI, "?")
	if s.query != "" {
		name, _, _ := strings.Cut(s.query, "=")
		if strings.Contains(query, name+"=") {
			return true
		}
		target = rewriter.URI
	}
	return len(rewriter.PathRegexp)+len(rewriter.URISubstring) > 0 || rewriter.Query != nil ||
		strings.Contains(wholePart.ReplaceAllString(target+rewriter.Method, ""), "{")
}

// runnable returns a copy of the tree that has only rewrites, under matchers that a sample can be put to.
func (t *trial) runnable(nodes tree, guess bool) (copied tree) {
	for _, n := range nodes {
		// A block with no rewrite still keeps a request out of the others in its group.
		if n.group != "" || (tree{n}).has(is[*rewrite.Rewrite]) {
			n.matchers, n.inside = t.matchers(n.matchers, guess), t.runnable(n.inside, guess)
			copied = append(copied, n)
		}
	}
	return copied
}

// matchers returns a copy in which guess is the answer of those that need more than a sample has.
func (t *trial) matchers(sets caddyhttp.MatcherSets, guess bool) (copied caddyhttp.MatcherSets) {
	for _, set := range sets {
		set = slices.Clone(set)
		for i, matcher := range set {
			if not, ok := matcher.(*caddyhttp.MatchNot); ok {
				set[i] = &caddyhttp.MatchNot{MatcherSets: t.matchers(not.MatcherSets, !guess)}
			} else if files, ok := matcher.(*fileserver.MatchFile); ok {
				set[i] = matcherFunc(func(r *http.Request) bool { return t.findsFile(r, files.TryFiles, guess) })
			} else if setUp, ok := matcher.(caddy.Provisioner); !goesByURL(matcher) || ok && setUp.Provision(t.ctx) != nil {
				set[i] = matcherFunc(func(*http.Request) bool { return guess })
			}
		}
		copied = append(copied, set)
	}
	return copied
}

type matcherFunc func(*http.Request) bool

func (f matcherFunc) MatchWithError(r *http.Request) (bool, error) { return f(r), nil }

// findsFile stands in for the file matcher. A fixed name that is tried after the
// request's own is the app's entry point, and so is taken to exist.
func (t *trial) findsFile(r *http.Request, names []string, guess bool) bool {
	if len(names) == 0 {
		names = []string{"{http.request.uri.path}"}
	}
	for _, name := range names {
		if isFixedPath(name) && (t.missedFile || guess) || strings.Contains(name, "{") && t.filesMayExist && guess {
			replacerOf(r).Set(foundFileKey, "/"+strings.TrimPrefix(replacerOf(r).ReplaceAll(name, ""), "/"))
			return true
		}
		t.missedFile = t.missedFile || !isFixedPath(name)
	}
	return false
}

var (
	urlMatchers = []string{"method", "path", "path_regexp", "query"}
	urlKey      = regexp.MustCompile(`^http\.request\.(orig_)?(uri|method)`)
	call        = regexp.MustCompile(`(\w+)\(`)
)

// goesByURL reports whether a matcher needs nothing but the method and the URL.
func goesByURL(matcher any) bool {
	expression, ok := matcher.(*caddyhttp.MatchExpression)
	if !ok {
		return slices.Contains(urlMatchers, caddy.GetModuleName(matcher))
	}
	for _, called := range call.FindAllStringSubmatch(expression.Expr, -1) {
		if _, err := caddy.GetModule("http.matchers." + called[1]); err == nil && !slices.Contains(urlMatchers, called[1]) {
			return false
		}
	}
	return !slices.ContainsFunc(keysIn(expression.Expr), func(key string) bool { return !urlKey.MatchString(key) })
}
