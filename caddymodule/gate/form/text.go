package form

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Unescape decodes a name or a value of a URL-encoded form. Like browsers and most apps,
// and unlike url.QueryUnescape, it takes a stray percent sign for itself and goes on.
func Unescape(text string) string {
	if !strings.ContainsAny(text, "%+") {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		character := [1]byte{text[i]}
		if text[i] == '+' {
			character[0] = ' '
		} else if text[i] == '%' && i+2 < len(text) {
			if _, err := hex.Decode(character[:], []byte(text[i+1:i+3])); err == nil {
				i += 2
			}
		}
		plain = append(plain, character[0])
	}
	return string(plain)
}

// Text turns a field into UTF-8. A browser sends a form in the charset of its page, and does not
// say which that is. What is not UTF-8 is most likely Windows-1252, as ISO-8859-1 pages send.
func Text(sent string) string {
	if utf8.ValidString(sent) {
		return sent
	}
	text, _ := charmap.Windows1252.NewDecoder().String(sent) // It has a character for every byte.
	return text
}
