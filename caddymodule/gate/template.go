package gate

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// template is an option's text, split at its placeholders once. It is filled in
// a single pass, so a client's text is never expanded.
type template struct {
	// literals surround the placeholders, so there is one more of them.
	literals     []string
	placeholders []placeholder
	usesPath     bool
}

type placeholder struct {
	key string
	// header is the canonical name of the request header that the key stands for, if any.
	header string
}

var placeholderPattern = regexp.MustCompile(`\{[^{}]+\}`)

// withEnvironment fills in the {env.*} placeholders, which cannot change while Caddy
// runs, so that the option counts as fixed. It leaves one that is empty, since
// `caddy validate` often runs without the server's environment.
func withEnvironment(text string) string {
	return placeholderPattern.ReplaceAllStringFunc(text, func(braced string) string {
		name, isVariable := strings.CutPrefix(strings.Trim(braced, "{}"), "env.")
		// Braces in the value would be taken for another placeholder.
		if value := os.Getenv(name); isVariable && strings.TrimSpace(value) != "" && !strings.ContainsAny(value, "{}") {
			return value
		}
		return braced
	})
}

// parseTemplate's error reads on from the name of the option.
func parseTemplate(text string) (template, error) {
	if err := rules.CheckIdentifier(strings.TrimSpace(text)); err != nil {
		return template{}, err
	}
	t := template{literals: placeholderPattern.Split(text, -1)}
	if strings.ContainsAny(strings.Join(t.literals, ""), "{}") {
		return template{}, fmt.Errorf("%q has a stray brace: write a placeholder as {name}", text)
	}
	for _, braced := range placeholderPattern.FindAllString(text, -1) {
		p := placeholder{key: strings.Trim(braced, "{}")}
		if name, isHeader := strings.CutPrefix(p.key, "http.request.header."); isHeader {
			p.header = http.CanonicalHeaderKey(name)
		}
		t.placeholders = append(t.placeholders, p)
		t.usesPath = t.usesPath || mayReadPath(p.key)
	}
	return t, nil
}

func (t *template) constant() bool { return len(t.placeholders) == 0 }

func (t *template) reads(key string) bool {
	return slices.ContainsFunc(t.placeholders, func(p placeholder) bool { return p.key == key })
}

// emptyPlaceholder is the error of a placeholder with no value.
type emptyPlaceholder struct {
	key   string
	known bool
}

func (e emptyPlaceholder) Error() string { return "needs {" + e.key + "}, which is empty" }

// fill fails if any placeholder is empty, since all such requests would
// otherwise share one name.
func (t *template) fill(s *stack) (string, error) {
	text := t.literals[0]
	for i := range t.placeholders {
		p := &t.placeholders[i]
		value, known := s.read(p)
		value = respell(p.key, value)
		if strings.TrimSpace(value) == "" {
			return "", emptyPlaceholder{p.key, known}
		}
		text += value + t.literals[i+1]
	}
	// The API drops the space around a name, and must be able to name this one.
	return strings.TrimSpace(text), nil
}

// name fills the template to give a user or a resource.
func (t *template) name(s *stack, foldCase bool) (string, error) {
	text, err := t.fill(s)
	if err != nil {
		return "", err
	}
	return identifier(text, foldCase)
}

func identifier(text string, foldCase bool) (string, error) {
	if err := rules.CheckIdentifier(text); err != nil || !foldCase {
		return text, err
	}
	// A few letters take more bytes in lower case.
	text = strings.ToLower(text)
	return text, rules.CheckIdentifier(text)
}
