package inject

import (
	"regexp"
	"slices"
	"strings"
)

// policy is one content security policy. Each directive is its name and then its sources.
type policy [][]string

func parsePolicy(text string) (p policy) {
	for directive := range strings.SplitSeq(text, ";") {
		if words := strings.Fields(directive); len(words) > 0 {
			p = append(p, words)
		}
	}
	return p
}

func (p policy) String() string {
	directives := make([]string, len(p))
	for i, words := range p {
		directives[i] = strings.Join(words, " ")
	}
	return strings.Join(directives, "; ")
}

// find returns the index of the first of the named directives that the policy has, or -1.
func (p policy) find(names ...string) int {
	for _, name := range names {
		if i := slices.IndexFunc(p, func(words []string) bool { return strings.EqualFold(words[0], name) }); i >= 0 {
			return i
		}
	}
	return -1
}

func (p policy) forScripts() int  { return p.find("script-src-elem", "script-src", "default-src") }
func (p policy) forRequests() int { return p.find("connect-src", "default-src") }

// has reports whether a directive has a source that begins with one of the prefixes.
func (p policy) has(directive int, prefixes ...string) bool {
	return slices.ContainsFunc(p[directive][1:], func(source string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToLower(source), prefix) })
	})
}

// allowsOwnOrigin is also true of a directive that is missing.
func (p policy) allowsOwnOrigin(directive int) bool {
	return directive < 0 || p.has(directive, "'self'") || slices.Contains(p[directive], "*")
}

func isNone(source string) bool {
	return slices.Contains([]string{"'none'", "'report-sample'"}, strings.ToLower(source))
}

func (p policy) forbidsScripts() bool {
	directive := p.forScripts()
	return directive >= 0 && !slices.ContainsFunc(p[directive][1:], func(source string) bool { return !isNone(source) })
}

// add gives a directive more sources. If it is default-src, they go into a copy with the
// given name, so that nothing else gains them.
func (p *policy) add(directive int, name string, sources ...string) {
	words := slices.DeleteFunc(slices.Clone((*p)[directive]), func(source string) bool { return strings.EqualFold(source, "'none'") })
	had := len(words)
	for _, source := range sources {
		if !slices.Contains(words, source) {
			words = append(words, source)
		}
	}
	if len(words) == had {
		return
	}
	if strings.EqualFold(words[0], "default-src") {
		words[0] = name
		*p = append(*p, words)
	} else {
		(*p)[directive] = words
	}
}

// permit is what the tag must carry for the page's policies to let it run.
type permit struct {
	nonce     string
	integrity bool
	// written says that the tag may have gone out, and so can gain nothing more.
	written bool
}

var noncePattern = regexp.MustCompile(`^'(?i:nonce)-([\w+/-]+={0,2})'$`)

// amend returns a header's policies with the least that lets the script run and report.
// Those that need nothing are left as they are written. It fails if one is meant to keep all scripts out.
func (need *permit) amend(lines []string, s *Script) (amended []string, ok bool) {
	for _, line := range lines {
		texts := strings.Split(line, ",")
		for i, text := range texts {
			p := parsePolicy(text)
			if p.find("sandbox") >= 0 || p.forbidsScripts() {
				return nil, false
			}
			before := p.String()
			if !need.allowScript(&p, s) || !allowRequests(&p, s) {
				return nil, false
			}
			if after := p.String(); after != before {
				texts[i] = after
			}
		}
		amended = append(amended, strings.Join(texts, ","))
	}
	return amended, true
}

func (need *permit) allowScript(p *policy, s *Script) bool {
	directive := p.forScripts()
	if directive < 0 || p.allowsOwnOrigin(directive) && !p.has(directive, "'strict-dynamic'") {
		return true
	}
	for _, source := range (*p)[directive] {
		if match := noncePattern.FindStringSubmatch(source); match != nil && (need.nonce == "" && !need.written || need.nonce == match[1]) {
			need.nonce = match[1]
			return true
		}
	}
	// A hash would switch 'unsafe-inline' off, and with it the app's own inline scripts.
	// Nor does it help a tag that has gone out with no hash of its own.
	if p.has(directive, "'unsafe-inline'") && !p.has(directive, "'nonce-", "'sha", "'strict-dynamic'") || need.written && !need.integrity {
		p.add(directive, "script-src", s.sources()[0])
		return s.hasSource()
	}
	need.integrity = true
	p.add(directive, "script-src", "'"+s.Integrity+"'")
	return true
}

func allowRequests(p *policy, s *Script) bool {
	directive := p.forRequests()
	if p.allowsOwnOrigin(directive) {
		return true
	}
	p.add(directive, "connect-src", s.sources()...)
	return s.hasSource()
}

var plainHost = regexp.MustCompile(`^[\w.-]+(:\d+)?$`)

// hasSource reports whether a policy can name the script's URL and no other. The client
// chose the host, and a path that ends in a slash stands for all that is beneath it.
func (s *Script) hasSource() bool {
	return plainHost.MatchString(s.Host) && !strings.HasSuffix(s.Paths[0], "/")
}

// sources each name one URL. With no scheme, it has the page's.
func (s *Script) sources() (sources []string) {
	for _, path := range s.Paths {
		sources = append(sources, s.Host+Escape(path))
	}
	return sources
}

// metaPolicyAllows reports whether the script can work under a policy in a meta element,
// which is part of the page and so cannot be amended. The tag comes before that element.
func metaPolicyAllows(text string) bool {
	p := parsePolicy(text)
	return !p.forbidsScripts() && p.allowsOwnOrigin(p.forRequests())
}
