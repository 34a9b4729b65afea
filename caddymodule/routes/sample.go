package routes

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// sample is a request that is made up from the text of some matchers, in the hope
// that they match it. Its path may have stars, until it is filled.
type sample struct{ method, path, query string }

func (s sample) String() string {
	return strings.TrimPrefix(s.method+" ", "GET ") + strings.TrimSuffix(s.path+"?"+s.query, "?")
}

func (s sample) at(path string) sample { return sample{s.method, path, s.query} }

// filled returns the sample once for each text, with that in place of its stars.
func (s sample) filled(texts ...string) (all []sample) {
	for _, text := range texts {
		all = append(all, s.at("/"+strings.TrimPrefix(strings.ReplaceAll(s.path, "*", text), "/")))
	}
	return all
}

var quotedPath = regexp.MustCompile(`['"]([/*^][^'"]*)['"]`)

// samplesOf makes a sample for each path that the matchers mention, even inside a `not`.
func samplesOf(sets caddyhttp.MatcherSets) (samples []sample) {
	for _, set := range sets {
		method, query := "", url.Values{}
		var paths []string
		for _, matcher := range set {
			switch matcher := matcher.(type) {
			case *caddyhttp.MatchPath:
				paths = append(paths, *matcher...)
			case *caddyhttp.MatchPathRE:
				paths = append(paths, patternLike(matcher.Pattern))
			case *caddyhttp.MatchExpression:
				paths = append(paths, "*")
				for _, quoted := range quotedPath.FindAllStringSubmatch(matcher.Expr, -1) {
					if path := quoted[1]; path[0] == '^' {
						paths = append(paths, patternLike(path))
					} else {
						// The expression may only ask that the path starts with this.
						paths = append(paths, path+"*")
					}
				}
			case *caddyhttp.MatchMethod:
				method = cmp.Or(*matcher...)
			case *caddyhttp.MatchQuery:
				for name, values := range *matcher {
					query.Set(name, cmp.Or(values...))
				}
			case *caddyhttp.MatchNot:
				samples = append(samples, samplesOf(matcher.MatcherSets)...)
			}
		}
		if paths == nil {
			paths = []string{"*"}
		}
		for _, path := range paths {
			samples = append(samples, sample{cmp.Or(method, http.MethodGet), path, query.Encode()})
		}
	}
	return samples
}

// patternLike turns a regular expression into a path with stars. Of alternatives, it takes the first.
func patternLike(expression string) string {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return "*"
	}
	var write func(re *syntax.Regexp) string
	write = func(re *syntax.Regexp) (text string) {
		switch re.Op {
		case syntax.OpLiteral:
			return string(re.Rune)
		case syntax.OpAlternate:
			return write(re.Sub[0])
		case syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpCharClass:
			// The runes of a class are the two ends of each of its ranges.
			hasLetter := len(re.Rune) == 0
			for ends := range slices.Chunk(re.Rune, 2) {
				hasLetter = hasLetter || ends[0] <= 'x' && 'x' <= ends[1]
			}
			if hasLetter {
				return "*"
			}
			return string(re.Rune[0])
		default:
			for _, part := range re.Sub {
				text += write(part)
			}
			return text
		}
	}
	return write(parsed.Simplify())
}
