package protocol

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

const maxXMLDepth = 64

var (
	declaredEncoding    = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([^"']+)`)
	characterReferences = regexp.MustCompile(`(?:&#x?[[:xdigit:]]+;)+`)
)

// xmlReader walks the elements of a document, with the checks that
// encoding/xml leaves out.
type xmlReader struct {
	source  string
	decoder *xml.Decoder
	depth   int
}

func newXMLReader(r request) (*xmlReader, error) {
	label, err := xmlLabel(r)
	if err != nil {
		return nil, err
	}
	source, err := decodeBody(r.body, label)
	if err != nil {
		return nil, err
	}
	decoder := xml.NewDecoder(strings.NewReader(source))
	// The source is UTF-8 by now, whatever it declares.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return &xmlReader{source: source, decoder: decoder}, nil
}

// xmlLabel names the charset of a document that has no byte order mark.
func xmlLabel(r request) (string, error) {
	if r.charset != "" {
		return r.charset, nil
	}
	if strings.HasPrefix(r.body, "<\x00?\x00") || strings.HasPrefix(r.body, "\x00<\x00?") {
		return utf16Unordered.name, nil
	}
	declaration := r.body[:strings.IndexByte(r.body, '>')+1]
	match := declaredEncoding.FindStringSubmatch(declaration)
	if match == nil {
		return "", nil
	}
	if set, err := charsetNamed(match[1]); err == nil && set.wide {
		return "", fmt.Errorf("the XML declares %s but is not written in it", set.name)
	}
	return match[1], nil
}

// token gives the next token, or nil at the end of the document.
func (x *xmlReader) token() (xml.Token, error) {
	token, err := x.decoder.Token()
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	switch token.(type) {
	case xml.StartElement:
		x.depth++
		if x.depth > maxXMLDepth {
			return nil, fmt.Errorf("the XML is nested over %d deep", maxXMLDepth)
		}
	case xml.EndElement:
		x.depth--
	case xml.Directive:
		return nil, errors.New("a SOAP message cannot have a DOCTYPE or other declaration")
	}
	return token, err
}

// child gives the next child of the current element, which is called parent in
// errors and may hold no text. found is false at that element's end.
func (x *xmlReader) child(parent string) (start xml.StartElement, found bool, err error) {
	for {
		token, err := x.token()
		switch token := token.(type) {
		case nil, xml.EndElement:
			return start, false, err
		case xml.StartElement:
			return token, true, nil
		case xml.CharData:
			if strings.Trim(string(token), " \t"+lineEnds) != "" {
				return start, false, fmt.Errorf("%s holds text where only elements belong", parent)
			}
		}
	}
}

// eachChild visits the children of the current element. visit must read each to its end.
func (x *xmlReader) eachChild(parent string, visit func(xml.StartElement) error) error {
	for {
		start, found, err := x.child(parent)
		if !found {
			return err
		}
		if err := visit(start); err != nil {
			return err
		}
	}
}

// skip reads the current element to its end.
func (x *xmlReader) skip() error {
	for depth := x.depth; x.depth >= depth; {
		if _, err := x.token(); err != nil {
			return err
		}
	}
	return nil
}

// text reads the current element, called name, which may hold only text.
func (x *xmlReader) text(name string) (string, error) {
	var text strings.Builder
	for {
		start := x.decoder.InputOffset()
		token, err := x.token()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			// The decoder's own message may quote Data.
			return "", fmt.Errorf("XML syntax error on line %d, inside %s: look for a raw & or <, a control character or a missing end tag", syntax.Line, quote(name))
		}
		switch token := token.(type) {
		case nil, xml.EndElement:
			return text.String(), err
		case xml.StartElement:
			return "", fmt.Errorf("%s holds an element, and must hold only text", quote(name))
		case xml.CharData:
			piece, ok := joinSurrogates(string(token), x.source[start:x.decoder.InputOffset()])
			if !ok {
				return "", fmt.Errorf("%s holds half of a surrogate pair", quote(name))
			}
			text.WriteString(piece)
		}
	}
}

// joinSurrogates mends text that was decoded from source. Axis writes an emoji
// as references to its two UTF-16 halves, and encoding/xml silently turns each
// into U+FFFD. ok is false for a half that stands alone.
func joinSurrogates(text, source string) (mended string, ok bool) {
	if !strings.Contains(text, "\uFFFD") || strings.HasPrefix(source, "<![CDATA[") {
		return text, true
	}
	ok = true
	source = characterReferences.ReplaceAllStringFunc(source, func(run string) string {
		joined, whole := joinReferences(run)
		ok = ok && whole
		return joined
	})
	token, err := xml.NewDecoder(strings.NewReader(source)).Token()
	characters, _ := token.(xml.CharData)
	return string(characters), ok && err == nil
}

// joinReferences rewrites a run of character references with one for each pair of halves.
func joinReferences(run string) (joined string, ok bool) {
	var out strings.Builder
	var high rune
	for reference := range strings.SplitSeq(strings.TrimSuffix(run, ";"), ";") {
		digits, base := strings.TrimPrefix(reference, "&#"), 10
		if hex, isHex := strings.CutPrefix(digits, "x"); isHex {
			digits, base = hex, 16
		}
		number, err := strconv.ParseInt(digits, base, 32)
		if err != nil {
			return "", false
		}
		character := rune(number)
		if high != 0 {
			character, high = utf16.DecodeRune(high, character), 0
			if character == unicode.ReplacementChar {
				return "", false
			}
		} else if utf16.IsSurrogate(character) {
			high = character
			continue
		}
		fmt.Fprintf(&out, "&#%d;", character)
	}
	return out.String(), high == 0
}
