package manage

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// hides reports whether a character steers a terminal, reorders text, or shows as nothing or as a
// plain space. Any of these would let one name pass for another.
func hides(r rune) bool {
	const blankBraille = 0x2800
	return !unicode.IsPrint(r) || r == blankBraille || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Visible writes the characters that would hide something as \u escapes. Compact JSON keeps its meaning.
func Visible(text string) string { return escape(text, "") }

// VisibleLines is Visible for a text whose line feeds and tabs stay.
func VisibleLines(text string) string { return escape(text, "\n\t") }

var inQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// VisibleName is for a name among other text, such as in a table. It quotes one that has escapes,
// which tells them from the same characters in a name, and one that could pass for two columns.
func VisibleName(name string) string {
	if strings.ContainsFunc(name, hides) || strings.HasPrefix(name, `"`) || strings.Contains(name, "  ") {
		return `"` + Visible(inQuotes.Replace(name)) + `"`
	}
	return name
}

func escape(text, kept string) string {
	var out strings.Builder
	for _, r := range text {
		if !hides(r) || strings.ContainsRune(kept, r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
