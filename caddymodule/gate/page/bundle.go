package page

import (
	_ "embed" // For ask.js.
	"regexp"
	"strings"
)

//go:embed ask.js
var askSource string

// typeComments are JSDoc's.
var typeComments = regexp.MustCompile(`(?s)/\*\*.*?\*/ ?`)

// Bundle joins some scripts to the one that talks to gates, in a scope of their own. It leaves
// out their indentation, their types and their whole-line comments.
func Bundle(sources ...string) string {
	joined := typeComments.ReplaceAllString(askSource+strings.Join(sources, ""), "")
	return "(() => {\n\"use strict\";\n" + padding.ReplaceAllString(joined, "") + "})();\n"
}
