package routes

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/caddyauth"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	maphandler "github.com/caddyserver/caddy/v2/modules/caddyhttp/map"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

const (
	headerPrefix = "http.request.header."
	varsPrefix   = "http.vars."
	// userKey stands for all of {http.auth.user.*}, which are set together.
	userKey = "http.auth.user.id"
)

var placeholderPattern = regexp.MustCompile(`\{([^{}]+)\}`)

// keysIn lists a text's placeholders, with one spelling for each.
func keysIn(text string) (keys []string) {
	for _, match := range placeholderPattern.FindAllStringSubmatch(text, -1) {
		key := match[1]
		if name, isHeader := strings.CutPrefix(key, headerPrefix); isHeader {
			key = headerPrefix + http.CanonicalHeaderKey(name)
		} else if strings.HasPrefix(key, "http.auth.user.") {
			key = userKey
		}
		keys = append(keys, key)
	}
	return keys
}

// assignment says that a handler gives a placeholder its value.
type assignment struct {
	// directive names the handler in messages.
	directive string
	key       string
	// from has the placeholders that the value is made from.
	from string
	// lazy says that the value is made only when it is read, as a map's is.
	lazy bool
	// login says that the value comes from authentication.
	login bool
	// always says that the handler is in no block that a request could miss.
	always bool
}

func assignmentsIn(t tree) (all []assignment) {
	for _, n := range t {
		for _, a := range append(assignmentsOf(n.handler), assignmentsIn(n.inside)...) {
			a.always = n.handler != nil
			all = append(all, a)
		}
	}
	return all
}

func assignmentsOf(handler caddyhttp.MiddlewareHandler) (all []assignment) {
	for _, line := range variablesOf(handler) {
		all = append(all, assignment{directive: "vars", key: varsPrefix + line.Name, from: line.Value})
		if line.Name == userKey {
			all = append(all, assignment{directive: "vars", key: userKey, from: line.Value})
		}
	}
	switch handler := handler.(type) {
	case *caddyauth.Authentication:
		all = append(all, assignment{directive: "the login", key: userKey, login: true})
	case *maphandler.Handler:
		from := fmt.Sprint(handler.Source, handler.Defaults)
		for _, mapping := range handler.Mappings {
			from += fmt.Sprint(mapping.Outputs...)
		}
		for _, destination := range handler.Destinations {
			all = append(all, assignment{directive: "map", key: strings.Trim(destination, "{}"), from: from, lazy: true})
		}
	case *headers.Handler:
		if handler.Request != nil {
			for name, values := range handler.Request.Set {
				key := headerPrefix + http.CanonicalHeaderKey(name)
				all = append(all, assignment{directive: "request_header", key: key, from: strings.Join(values, ",")})
			}
		}
	case *reverseproxy.Handler:
		for _, response := range handler.HandleResponse {
			for _, copied := range assignmentsIn(build(response.Routes, nil, nil)) {
				copied.directive, copied.login = "forward_auth", true
				all = append(all, copied)
			}
		}
	}
	return all
}

// readingOf has the headers and placeholders that the matchers look at.
func readingOf(sets caddyhttp.MatcherSets) Reading {
	var text strings.Builder
	add := func(prefix string, names []string) {
		for _, name := range names {
			// A vars matcher takes either a variable's name or a placeholder.
			if !strings.HasPrefix(name, "{") {
				name = "{" + prefix + name + "}"
			}
			text.WriteString(name)
		}
	}
	for _, matcher := range everyMatcher(sets) {
		switch matcher := matcher.(type) {
		case *caddyhttp.MatchHeader:
			add(headerPrefix, slices.Collect(maps.Keys(*matcher)))
		case *caddyhttp.MatchHeaderRE:
			add(headerPrefix, slices.Collect(maps.Keys(*matcher)))
		case *caddyhttp.VarsMatcher:
			add(varsPrefix, slices.Collect(maps.Keys(*matcher)))
		case *caddyhttp.MatchVarsRE:
			add(varsPrefix, slices.Collect(maps.Keys(*matcher)))
		case *caddyhttp.MatchExpression:
			text.WriteString(matcher.Expr)
		}
	}
	// A matcher may well be meant to find that something is not set yet.
	return Reading{Text: text.String(), Required: true}
}
