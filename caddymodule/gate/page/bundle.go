package page

import (
	_ "embed" // For ask.js.
	"strings"

	"github.com/tdewolff/minify/v2/js"
)

//go:embed ask.js
var askSource string

// Bundle joins some scripts to the one that talks to gates, in a scope of their own, and minifies them.
// They are part of the program, so it panics if one cannot be parsed.
func Bundle(sources ...string) string {
	joined := "(() => {\n\"use strict\";\n" + askSource + strings.Join(sources, "") + "})();"
	var minified strings.Builder
	if err := js.Minify(nil, &minified, strings.NewReader(joined), nil); err != nil {
		panic(err)
	}
	return minified.String()
}
