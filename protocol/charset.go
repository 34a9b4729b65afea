package protocol

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

// charset is a text encoding that refuses what it cannot read.
type charset struct {
	name string
	// encoding is nil for UTF-8.
	encoding encoding.Encoding
	// wide marks UTF-16, where even a protocol's punctuation is not ASCII.
	wide bool
}

var (
	utf8Charset = &charset{name: "UTF-8"}
	utf16LE     = &charset{name: "UTF-16LE", encoding: unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), wide: true}
	utf16BE     = &charset{name: "UTF-16BE", encoding: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), wide: true}
	// utf16Unordered is "UTF-16" with no byte order mark, big-endian by RFC 2781.
	utf16Unordered = &charset{name: "UTF-16", encoding: utf16BE.encoding, wide: true}
)

// charsetAliases are spellings that programs use and IANA does not list, and
// IANA names whose decoder goes by another.
var charsetAliases = map[string]string{
	"utf8":      "utf-8",
	"utf16":     "utf-16",
	"ascii":     "us-ascii",
	"latin-1":   "iso-8859-1",
	"iso8859-1": "iso-8859-1",
	"iso8859_1": "iso-8859-1",
	"cp1252":    "windows-1252",

	// .NET and Java give these names to Windows' Asian code pages.
	"gb2312":         "gbk",
	"ks_c_5601-1987": "euc-kr",
	"windows-31j":    "shift_jis",
	"tis-620":        "windows-874",
}

// charsetNamed looks a label up. No label means UTF-8.
func charsetNamed(label string) (*charset, error) {
	name := strings.ToLower(strings.TrimSpace(label))
	if alias, ok := charsetAliases[name]; ok {
		name = alias
	}
	switch name {
	case "", "utf-8":
		return utf8Charset, nil
	case "utf-16":
		return utf16Unordered, nil
	case "utf-16le":
		return utf16LE, nil
	case "utf-16be":
		return utf16BE, nil
	}
	// Not the HTML index, which reads ISO-8859-1 and ASCII as windows-1252.
	known, err := ianaindex.IANA.Encoding(name)
	if err != nil || known == nil {
		return nil, unsupported("unknown charset " + quote(label) + ": use UTF-8")
	}
	return &charset{name: strings.ToUpper(name), encoding: known}, nil
}

// cutMark removes a byte order mark, and gives the charset it stands for or nil.
func cutMark(raw string) (*charset, string) {
	if rest, ok := strings.CutPrefix(raw, "\xEF\xBB\xBF"); ok {
		return utf8Charset, rest
	}
	if rest, ok := strings.CutPrefix(raw, "\xFF\xFE"); ok {
		return utf16LE, rest
	}
	if rest, ok := strings.CutPrefix(raw, "\xFE\xFF"); ok {
		return utf16BE, rest
	}
	return nil, raw
}

// bodyCharset gives a body's charset, and the body without its byte order
// mark. A mark outranks the label.
func bodyCharset(body, label string) (*charset, string, error) {
	if marked, rest := cutMark(body); marked != nil {
		return marked, rest, nil
	}
	named, err := charsetNamed(label)
	// .NET sends little-endian with no mark. Every call starts with an ASCII
	// character, whose zero byte settles the order.
	if named == utf16Unordered && len(body) > 1 && body[1] == 0 {
		named = utf16LE
	}
	return named, body, err
}

// decodeBody gives the text of a whole body.
func decodeBody(body, label string) (string, error) {
	set, body, err := bodyCharset(body, label)
	if err != nil {
		return "", err
	}
	return set.decode("the body", body)
}

// decode turns raw into UTF-8. subject names raw in the error.
func (c *charset) decode(subject, raw string) (string, error) {
	if c.encoding == nil {
		if !utf8.ValidString(raw) {
			return "", fmt.Errorf("%s is not valid UTF-8: send UTF-8, or declare the charset, such as ISO-8859-1 for Latin-1", subject)
		}
		return raw, nil
	}
	text, err := c.encoding.NewDecoder().String(raw)
	// Decoders put U+FFFD for bad bytes. Only a genuine one encodes back to raw.
	again := raw
	if err == nil && strings.Contains(text, "\uFFFD") {
		again, err = c.encoding.NewEncoder().String(text)
	}
	if err != nil || again != raw {
		return "", fmt.Errorf("%s is not valid %s", subject, c.name)
	}
	return text, nil
}
