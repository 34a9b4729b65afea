package inject

import (
	"fmt"
	"strings"
)

// Script describes the tag for one page.
type Script struct {
	// URL is where the script is, relative to the page. It has passed Escape.
	URL string
	// Host is the page's. Paths are those that the script talks to, and it is fetched from the first.
	Host  string
	Paths []string
	// Integrity is the script's hash, as in "sha256-…". Version is short, and changes with it.
	Integrity, Version string
	// Data is for the script to read from its tag. It has passed Escape, and may be empty.
	Data string
}

func (s *Script) tag(need permit) []byte {
	tag := `<script async src="` + strings.ReplaceAll(s.URL, "&", "&amp;") + `"`
	if need.nonce != "" {
		tag += ` nonce="` + need.nonce + `"`
	}
	if need.integrity {
		tag += ` integrity="` + s.Integrity + `"`
	}
	if s.Data != "" {
		tag += ` data-arcs="` + strings.ReplaceAll(s.Data, "&", "&amp;") + `"`
	}
	return []byte(tag + "></script>")
}

// Escape percent-encodes whatever in a URL could mean something in an attribute, in a policy,
// or to a template that a handler executes on the page's way out.
func Escape(url string) string {
	var escaped strings.Builder
	for _, c := range []byte(url) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("/-._~%?=&+", c) >= 0 {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}
