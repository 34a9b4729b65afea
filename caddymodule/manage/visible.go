package manage

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// controls move the cursor, break the line or reorder the text around them.
var controls = regexp.MustCompile(`[\p{Cc}\x{061c}\x{200e}\x{200f}\x{2028}-\x{202e}\x{2066}-\x{2069}]`)

// Visible writes control characters as \u escapes, so that a terminal shows
// them instead of obeying them. Compact JSON keeps its meaning.
func Visible(text string) string { return escapeControls(text, "") }

// VisibleLines is Visible for a text whose line feeds and tabs stay.
func VisibleLines(text string) string { return escapeControls(text, "\n\t") }

// VisibleName is for a name among other text, such as in a table. It quotes one
// that could hide something, steer the terminal or pass for two columns. Unlike
// Visible's, its result tells an escape from the same characters in a name.
func VisibleName(name string) string {
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	if strings.ContainsFunc(name, unprintable) || strings.HasPrefix(name, `"`) || strings.Contains(name, "  ") {
		return strconv.Quote(name)
	}
	return name
}

func escapeControls(text, kept string) string {
	return controls.ReplaceAllStringFunc(text, func(control string) string {
		if strings.Contains(kept, control) {
			return control
		}
		return fmt.Sprintf(`\u%04x`, []rune(control)[0])
	})
}
