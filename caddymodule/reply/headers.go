package reply

import (
	"net/http"
	"strings"
)

const (
	policyHeader = "Content-Security-Policy"
	noStore      = "no-store"
)

// fixedHeaders are the headers of a reply that no other handler may change.
type fixedHeaders struct {
	// The type and the policy are empty where the reply has none to keep.
	cacheControl, contentType, policy string
	// sitePolicies are those that the site had set before we began the reply.
	sitePolicies []string
	// values saves allocations. It cannot stand in for the fields above, since
	// the header directive edits values in place.
	values [4]string
}

// take notes the headers that a reply of ours has as it begins.
func (f *fixedHeaders) take(header http.Header) {
	f.cacheControl, f.contentType = noStore, first(header["Content-Type"])
	if given := first(header["Cache-Control"]); strings.HasPrefix(given, noStore) {
		f.cacheControl = given
	}
	// A cache may be among the handlers that the reply has yet to pass.
	f.forbidCaching(header)
	if strings.HasPrefix(f.contentType, "text/html") {
		// The site goes on to work on its own policies, and apply then reads the result.
		f.policy, header[policyHeader] = first(header[policyHeader]), f.sitePolicies
	}
}

func (f *fixedHeaders) apply(header http.Header) {
	f.forbidCaching(header)
	f.values[1], f.values[2], f.values[3] = f.policy, f.contentType, "nosniff"
	if f.policy != "" {
		header[policyHeader] = append(f.values[1:2:2], frameAncestors(header[policyHeader])...)
		// The site's trial policy would only report our page, for every visitor.
		delete(header, policyHeader+"-Report-Only")
	}
	if f.contentType != "" {
		header["Content-Type"], header["X-Content-Type-Options"] = f.values[2:3:3], f.values[3:4:4]
	}
}

func (f *fixedHeaders) forbidCaching(header http.Header) {
	for name := range header {
		if overridesCacheControl(name) {
			delete(header, name)
		}
	}
	f.values[0] = f.cacheControl
	header["Cache-Control"] = f.values[0:1:1]
}

// overridesCacheControl reports whether some cache would obey the header instead
// of Cache-Control. CDN-Cache-Control (RFC 9213) has a namesake at most vendors.
func overridesCacheControl(name string) bool {
	switch name {
	case "Expires", "Surrogate-Control", "Edge-Control", "X-Accel-Expires":
		return true
	}
	return strings.HasSuffix(name, "-Cache-Control")
}

// frameAncestors returns the part of a site's policies that also applies to our
// pages. The rest lists what the app's pages load, and would block our script.
func frameAncestors(policies []string) (kept []string) {
	for _, policy := range policies {
		for _, directive := range strings.FieldsFunc(policy, func(r rune) bool { return r == ';' || r == ',' }) {
			if words := strings.Fields(directive); len(words) > 0 && strings.EqualFold(words[0], "frame-ancestors") {
				kept = append(kept, strings.TrimSpace(directive))
			}
		}
	}
	return kept
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
