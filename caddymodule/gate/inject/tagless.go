package inject

import (
	"hash/maphash"
	"net/http"
	"strings"
	"sync/atomic"
)

// A browser may have cached a page before the gate added the script, and a 304 would leave it so. But the
// entity tag of such a page looks like that of a download, or of a page that can have no script. So the app
// is asked for the whole reply, unless its latest one with that entity tag is known to have got no script.

// tagless has the hashes of such replies. One that makes way for another costs one more whole reply.
var (
	tagless     [1 << 14]atomic.Uint64
	taglessSeed = maphash.MakeSeed()
)

func taglessSlot(uri, entityTag string) (slot *atomic.Uint64, hash uint64) {
	// A handler that compresses the reply may make the entity tag weak.
	hash = maphash.Comparable(taglessSeed, [2]string{uri, strings.TrimPrefix(entityTag, "W/")})
	return &tagless[hash%uint64(len(tagless))], hash
}

func noteTagless(uri string, reply http.Header) {
	if entityTag := first(reply["Etag"]); entityTag != "" {
		slot, hash := taglessSlot(uri, entityTag)
		slot.Store(hash)
	}
}

// askForWholePage takes the conditions out of a request whose entity tag is not ours.
func askForWholePage(r *http.Request) {
	if entityTag := first(r.Header["If-None-Match"]); entityTag != "" && r.Method == http.MethodGet {
		if slot, hash := taglessSlot(r.RequestURI, entityTag); slot.Load() != hash {
			r.Header.Del("If-None-Match")
			r.Header.Del("If-Modified-Since")
		}
	}
}
