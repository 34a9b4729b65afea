package inject

import (
	"net/http"
	"regexp"
	"strings"
)

// OpensPage reports whether a browser will show the reply as a page or a frame.
func OpensPage(r *http.Request) bool {
	switch first(r.Header["Sec-Fetch-Dest"]) {
	case "document", "iframe", "frame":
		return true
	case "", "empty":
		// Plain HTTP has no Sec-Fetch-Dest, and a service worker that passes a page's request
		// on makes it "empty". Either way, only a navigation has both of these.
		return len(r.Header["Upgrade-Insecure-Requests"]) > 0 && strings.HasPrefix(first(r.Header["Accept"]), "text/html")
	}
	return false
}

var freshFor = regexp.MustCompile(`(?i)max-?age="?0*[1-9]|public`)

// MayBeReused reports whether a cache could answer a later request with this reply's body.
func MayBeReused(reply http.Header) bool {
	control := strings.Join(reply["Cache-Control"], ",")
	hasDates := len(reply["Etag"])+len(reply["Last-Modified"])+len(reply["Expires"]) > 0
	return !strings.Contains(strings.ToLower(control), "no-store") && (hasDates || freshFor.MatchString(control))
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// A page with the tag is not the app's page byte for byte, so it gets an entity tag of its
// own. That is the app's with a suffix, which is taken off again when a browser revalidates.

func (s *Script) tagSuffix() string { return "-arcs" + s.Version + `"` }

// restoreEntityTags gives the app its own entity tags, and reports whether any was ours.
func (s *Script) restoreEntityTags(request http.Header) bool {
	given := strings.Join(request["If-None-Match"], ", ")
	ours := strings.Contains(given, s.tagSuffix())
	if ours {
		request.Set("If-None-Match", strings.ReplaceAll(given, s.tagSuffix(), `"`))
	}
	return ours
}

// markEntityTag keeps a strong tag strong, since some apps compare the text that comes back.
func (s *Script) markEntityTag(reply http.Header) {
	if tag, quoted := strings.CutSuffix(reply.Get("Etag"), `"`); quoted {
		reply.Set("Etag", tag+s.tagSuffix())
	}
}
