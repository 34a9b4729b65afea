package inject

import (
	"bytes"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// charsetBytes is how far into a page browsers look for its charset.
const charsetBytes = 1024

// space is what HTML ignores before the head.
const space = " \t\r\n\f"

// head is what the start of a page says about the tag. Its offsets count bytes from the page's start.
type head struct {
	// start is the earliest place for the tag: after the doctype and the html and head
	// tags, where the page has them. It is -1 until that is known.
	start int
	// charsetEnd is the end of the meta element that gives the charset, or 0. mayFollowCharset
	// says that nothing before that changes how the script is fetched.
	charsetEnd       int
	mayFollowCharset bool
	// complete says that the head has ended, and unsafe that the page must be left alone.
	complete, unsafe bool
}

// place returns where a tag of this length goes, or -1 if it has no safe place.
func (h *head) place(tagLength int) int {
	switch {
	case h.unsafe:
		return -1
	case h.charsetEnd <= h.start || h.charsetEnd+tagLength <= charsetBytes:
		return h.start
	case h.mayFollowCharset:
		return h.charsetEnd
	case h.charsetEnd > charsetBytes:
		return h.start
	}
	return -1
}

var byteOrderMark = []byte("\xef\xbb\xbf")

// readHead reads as much of a page as there is so far.
func readHead(page []byte) head {
	h := head{start: -1, mayFollowCharset: true}
	if len(page) < len(byteOrderMark) {
		return h
	}
	// The tag is ASCII, which UTF-16 is not. These are its byte order marks, and its first characters.
	if page[0] >= 0xfe || page[0] == 0 || page[1] == 0 {
		return head{unsafe: true}
	}
	rest := bytes.TrimPrefix(page, byteOrderMark)
	tokens, offset := html.NewTokenizer(bytes.NewReader(rest)), len(page)-len(rest)
	for inElement := false; !h.complete && !h.unsafe; {
		kind, from := tokens.Next(), offset
		offset += len(tokens.Raw())
		isTag := kind == html.StartTagToken || kind == html.SelfClosingTagToken
		switch {
		case kind == html.ErrorToken:
			return h
		case kind == html.CommentToken || kind == html.DoctypeToken:
			continue
		case kind == html.TextToken && (inElement || len(bytes.Trim(tokens.Raw(), space)) == 0):
			continue
		case kind == html.TextToken && offset == len(page) && bytes.HasSuffix(bytes.TrimRight(tokens.Raw(), "/"), []byte("<")):
			// The next bytes may make a tag of this.
			return h
		}
		name, _ := tokens.TagName()
		element := atom.Lookup(name)
		switch {
		case isTag && element == atom.Html:
			continue
		case h.start >= 0:
		case isTag && element == atom.Head:
			h.start = offset
			continue
		case kind == html.EndTagToken:
			return head{unsafe: true}
		case kind == html.TextToken && from == len(page)-len(rest):
			// Nothing but its type says that this is HTML, and apps send plain text and JSON under that type.
			return head{unsafe: true}
		default:
			h.start = offset - len(bytes.TrimLeft(page[from:offset], space))
		}
		inElement = false
		switch element {
		case atom.Meta:
			h.readMeta(tokens, offset)
		case atom.Base:
			h.mayFollowCharset = h.mayFollowCharset && h.charsetEnd > 0
		case atom.Title, atom.Style, atom.Script, atom.Noscript:
			inElement = isTag
		case atom.Link:
		default:
			h.complete = true
		}
	}
	return h
}

func (h *head) readMeta(tokens *html.Tokenizer, end int) {
	var equivalent, content string
	givesCharset := false
	for more := true; more; {
		var name, value []byte
		switch name, value, more = tokens.TagAttr(); string(name) {
		case "charset":
			givesCharset = true
		case "http-equiv":
			equivalent = strings.ToLower(string(value))
		case "content":
			content = string(value)
		}
	}
	switch {
	case equivalent == "content-security-policy":
		h.unsafe = !metaPolicyAllows(content)
		h.mayFollowCharset = h.mayFollowCharset && h.charsetEnd > 0
	case h.charsetEnd == 0 && (givesCharset || equivalent == "content-type"):
		h.charsetEnd = end
	}
}
