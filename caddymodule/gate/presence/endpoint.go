package presence

import (
	"hash/maphash"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/inject"
)

const (
	// Marker is the query parameter by which a gate knows a request from the script or for it.
	// Its value is the script's version.
	Marker = "arcs_presence"
	// leaf is the last segment of the script's paths. No app is likely to have it, so a report
	// that goes astray after a change of the config does no harm.
	leaf = "/arcs-presence"
	// deepest is how many of a page's folders are tried.
	deepest = 8
)

// IsMarked reports whether a query has the Marker.
func IsMarked(query string) bool {
	return strings.HasPrefix(query, Marker+"=") || strings.Contains(query, "&"+Marker+"=")
}

// Endpoints finds paths at which a page's script can reach a gate. A gate may stand in a block
// that only some paths enter, so no one path will do for all sites. The zero value is ready.
type Endpoints struct {
	// recent spares most pages the search. A page replaces any other with the same hash.
	recent [256]atomic.Pointer[endpoint]
}

type endpoint struct {
	host, page string
	// shared is the shortest path that leads to a gate, so that many pages have one script in
	// the cache. own is beneath the page, where the browser sends all the page's credentials.
	// Each is empty if it leads elsewhere.
	shared, own string
}

var (
	seed = maphash.MakeSeed()
	// plainPath leaves out whatever a browser, a policy or Caddy might read as another path or as a host.
	plainPath = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*`)
)

// Describe completes the description of a page's tag. leadsToGate is asked about some URLs.
func (e *Endpoints) Describe(s *inject.Script, host string, page *url.URL, leadsToGate func(method string, target *url.URL) bool) {
	marker := Marker + "=" + s.Version
	recent := &e.recent[maphash.Comparable(seed, [2]string{host, page.Path})%uint64(len(e.recent))]
	found := recent.Load()
	if found == nil || found.host != host || found.page != page.Path {
		found = search(page.Path, func(path string) bool {
			target := &url.URL{Path: path, RawQuery: marker}
			return leadsToGate(http.MethodGet, target) && leadsToGate(http.MethodPost, target)
		})
		found.host = strings.Clone(host)
		recent.Store(found)
	}
	s.Host, s.Paths = host, []string{found.shared}
	switch {
	case found.shared == "":
		// Only the page's own URL is known to lead to a gate.
		s.URL, s.Paths = "?"+inject.Escape(strings.TrimPrefix(page.RawQuery+"&", "&"))+marker, []string{page.EscapedPath()}
	case found.own != "" && found.own != found.shared:
		s.URL, s.Paths = found.shared+"?"+marker, []string{found.shared, found.own}
		s.Data = "own=" + found.own
	default:
		s.URL = found.shared + "?" + marker
	}
}

func search(page string, leadsToGate func(path string) bool) *endpoint {
	found, folders := &endpoint{page: strings.Clone(page)}, plainPath.FindString(page)
	if rest := page[len(folders):]; rest != "" && rest[0] != '/' {
		folders = strings.TrimSuffix(path.Dir(folders), "/")
	}
	if leadsToGate(folders + leaf) {
		found.own, found.shared = folders+leaf, folders+leaf
	}
	prefix := ""
	for _, segment := range strings.SplitN(folders+"/", "/", deepest+1)[1:] {
		if leadsToGate(prefix + leaf) {
			found.shared = prefix + leaf
			break
		}
		prefix += "/" + segment
	}
	return found
}
