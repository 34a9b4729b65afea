package editor

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/form"
)

// maxPageBytes is how much of a page is searched for the editor.
const maxPageBytes = 2 << 20

// MayShowForm reports whether a successful reply to a save could be the editor again.
func MayShowForm(status int, header http.Header) bool {
	mediaType := strings.ToLower(header.Get("Content-Type"))
	return status == http.StatusOK && (mediaType == "" || strings.Contains(mediaType, "html"))
}

// Reply keeps the start of such a reply.
type Reply struct{ page []byte }

// Add takes the next bytes.
func (r *Reply) Add(p []byte) {
	r.page = append(r.page, p[:min(len(p), maxPageBytes-len(r.page))]...)
}

// Matches reports whether the page has a match of the pattern.
func (r *Reply) Matches(pattern *regexp.Regexp) bool { return pattern.Match(r.page) }

// ShowsForm reports whether the page has a place to type one of the fields that were sent. A search
// box or a comment form on the saved page has other fields. A page that cannot be read may have one.
func (r *Reply) ShowsForm(header http.Header, sent []form.Field) bool {
	if header.Get("Content-Encoding") != "" || len(r.page) == maxPageBytes {
		return true
	}
	for tokens := html.NewTokenizer(bytes.NewReader(r.page)); ; {
		switch tokens.Next() {
		case html.ErrorToken:
			return false
		case html.StartTagToken, html.SelfClosingTagToken:
			if takesText(tokens.Token(), sent) {
				return true
			}
		default:
		}
	}
}

func takesText(tag html.Token, sent []form.Field) bool {
	var name, kind string
	for _, attribute := range tag.Attr {
		switch attribute.Key {
		case "name":
			name = attribute.Val
		case "type":
			kind = strings.ToLower(attribute.Val)
		case "contenteditable":
			return attribute.Val != "false"
		}
	}
	wasSent := slices.ContainsFunc(sent, func(field form.Field) bool { return field.Name == name })
	if tag.DataAtom == atom.Textarea {
		return wasSent || name == "" || len(sent) == 0
	}
	return tag.DataAtom == atom.Input && wasSent && (kind == "" || kind == "text")
}
