package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // For the page's parts.
	"encoding/base64"
	"fmt"
	"html/template"
	"os"
	"regexp"
	"strings"
)

var (
	//go:embed page.html
	markupSource string
	//go:embed parts.html
	partsSource string
	//go:embed page.css
	styleSource string
	//go:embed page.js
	scriptSource string

	// padding is indentation, blank lines and whole-line comments. A carriage
	// return from a checkout would also spoil the hashes, as browsers drop it.
	padding = regexp.MustCompile(`(?m)^\s*(//.*\n\s*)*|\r`)
	style   = padding.ReplaceAllString(styleSource, "")
	script  = Bundle(scriptSource)

	// A form-action would stop a reload from sending a refused form again.
	sharedPolicy  = "default-src 'none'; base-uri 'none'; connect-src 'self'; script-src " + hashSource(script)
	builtInPolicy = sharedPolicy + "; style-src " + hashSource(style) + "; img-src data:"
	customPolicy  = sharedPolicy + "; style-src 'unsafe-inline'; img-src 'self' data:"

	parts = template.Must(template.New("parts").Funcs(template.FuncMap{
		"arcsScript": func() template.JS { return template.JS(script) },
	}).Parse(padding.ReplaceAllString(partsSource, "")))
	builtIn = parseBuiltIn()
)

func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func parseBuiltIn() *template.Template {
	return template.Must(template.New("arcs-page").Funcs(template.FuncMap{
		"arcsStyle": func() template.CSS { return template.CSS(style) },
		"arcsPart":  renderPart,
	}).Parse(padding.ReplaceAllString(markupSource, "")))
}

func renderPart(name string, d *data) template.HTML {
	body := buffers.Get().(*bytes.Buffer)
	defer recycle(body)
	skeletonFor(parts.Lookup(name), d).fill(body, d)
	return template.HTML(body.String())
}

func renderBuiltIn(body *bytes.Buffer, t *template.Template, d *data) {
	if err := t.Execute(body, d); err != nil {
		panic(err) // No input can cause it: only a mistake in page.html or parts.html.
	}
}

// loadCustom parses an operator's template beside the built-in ones.
func loadCustom(file string) (*template.Template, error) {
	source, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading the page template: %w", err)
	}
	custom, err := parseBuiltIn().New(file).Parse(strings.TrimPrefix(string(source), "\ufeff"))
	if err != nil {
		return nil, err
	}
	for _, s := range sampleStatuses() {
		for _, form := range []*Form{nil, {}, {Fields: []Field{{"title", "A title"}, {"text", "Two\nlines"}}, Cut: true}} {
			var body bytes.Buffer
			if err := custom.Execute(&body, newData(s, english, form)); err != nil {
				return nil, fmt.Errorf("in the state %s: %w", s.State, err)
			}
			if len(bytes.TrimSpace(body.Bytes())) == 0 {
				return nil, fmt.Errorf("the template %s gives an empty page in the state %s", file, s.State)
			}
		}
	}
	return custom, nil
}

// sampleStatuses has every state with the least and the most that it can carry.
func sampleStatuses() (samples []Status) {
	for _, state := range []State{Waiting, Full, Free, Holding, Limit, CookiesNeeded, Anonymous, BadRequest, Unavailable, Logout, Left, NotTakenOver} {
		least := Status{State: state}
		if state == Waiting {
			least.Position = 1
		}
		samples = append(samples, least)
		for _, lost := range []string{"", "idle", "takeover", "max_hold", "end", "limit", "expired"} {
			most := least
			most.User, most.Resource, most.Detail, most.Lost = "bob", "seats", "A detail.", lost
			most.Holders, most.Takeover, most.Exclusive = []string{"alice"}, true, true
			most.EstimateSeconds = 90 * most.Position
			samples = append(samples, most)
		}
	}
	return samples
}
