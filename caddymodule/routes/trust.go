package routes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// Reader is a handler that decides by placeholders, such as one that names the user.
type Reader interface {
	// Reads goes by the handler's config alone, since it may not be provisioned.
	Reads() []Reading
}

// Reading is the text of an option, with its placeholders.
type Reading struct {
	Text string
	// Required says that a request is refused if a placeholder is empty. One
	// that is set too late then shows at once, and lets nobody through.
	Required bool
}

// use is a placeholder that a handler's decision depends on.
type use struct {
	key      string
	required bool
	// at is how many of the spot's assignments have run when it is read.
	at int
}

// flow has the assignments on either side of a spot, in order, and the uses of their keys.
type flow struct {
	assignments []assignment
	uses        []use
}

func (s spot) flow(readings []Reading) flow {
	f := flow{assignments: assignmentsIn(s.before)}
	for _, reading := range readings {
		f.trace(reading.Text, reading.Required, len(f.assignments))
	}
	f.assignments = append(f.assignments, assignmentsIn(s.after)...)
	return f
}

// trace adds the uses in a text, and in the texts that its placeholders were set from.
func (f *flow) trace(text string, required bool, at int) {
	for _, key := range keysIn(text) {
		if slices.Contains(f.uses, use{key, required, at}) {
			continue
		}
		f.uses = append(f.uses, use{key, required, at})
		for i, earlier := range f.assignments[:at] {
			if earlier.key == key && earlier.lazy {
				// A map can turn an empty value into its default.
				f.trace(earlier.from, false, at)
			} else if earlier.key == key && !earlier.login {
				f.trace(earlier.from, required, i)
			}
		}
	}
}

// checkTrust looks for a placeholder that is read before anything sets it, and set afterwards.
func (s spot) checkTrust() error {
	readings := s.handler.(Reader).Reads()
	if gate, ok := s.handler.(Gate); ok {
		readings = append(readings, readingOf(decodeMatchers(gate.OwnMatchers())))
		for _, block := range s.blocks {
			readings = append(readings, readingOf(block.matchers))
		}
	}
	f := s.flow(readings)
	for _, u := range f.uses {
		if slices.ContainsFunc(f.assignments[:u.at], func(a assignment) bool { return a.key == u.key }) {
			continue
		}
		header, isHeader := strings.CutPrefix(u.key, headerPrefix)
		for _, later := range f.assignments[u.at:] {
			const advice = "put the directives in one route block, in the order in which they must run, with the login first"
			if later.key == u.key && isHeader && f.comesFromLogin(later) {
				return fmt.Errorf("%s would believe the client's own %s header, which is read before %s has set it: %s", s, header, later.directive, advice)
			} else if later.key == u.key && !isHeader && !u.required {
				return fmt.Errorf("%s depends on {%s}, which is read before %s has set it: %s", s, u.key, later.directive, advice)
			}
		}
	}
	return nil
}

// comesFromLogin is false for a header that is only being changed for the app.
func (f *flow) comesFromLogin(a assignment) bool {
	return a.login || slices.ContainsFunc(f.assignments, func(source assignment) bool {
		return source.login && slices.Contains(keysIn(a.from), source.key)
	})
}

// loginHeader is a header that a handler believes, and that forward_auth sets on
// only some of the requests that get to the handler.
type loginHeader struct {
	name string
	// from has the placeholders that forward_auth sets it from.
	from []string
}

func (s spot) loginHeaders() (found []loginHeader) {
	reader, ok := s.handler.(Reader)
	if !ok {
		return nil
	}
	for _, u := range s.flow(reader.Reads()).uses {
		if name, isHeader := strings.CutPrefix(u.key, headerPrefix); isHeader {
			if from := s.onlySometimesCopied(u.key); from != nil {
				found = append(found, loginHeader{name, from})
			}
		}
	}
	return found
}

// onlySometimesCopied returns what forward_auth sets a header from. It returns nil
// if there is nothing to check, or no way to check it.
func (s spot) onlySometimesCopied(key string) (from []string) {
	sets := func(a assignment) bool { return a.key == key }
	if slices.ContainsFunc(s.before, func(n node) bool { return slices.ContainsFunc(assignmentsOf(n.handler), sets) }) {
		return nil
	}
	for n := range s.before.handlers() {
		assignments := assignmentsOf(n.handler)
		i := slices.IndexFunc(assignments, sets)
		switch isProxy := is[*reverseproxy.Handler](n); {
		case i >= 0 && isProxy:
			from = append(from, assignments[i].from)
		case i >= 0, from != nil && isProxy && n.kind == preparing:
			// The operator sets the header too, or Caddy forgets the reply of
			// one forward_auth when it gets that of the next.
			return nil
		}
	}
	return from
}

// ForgedHeader names a header that the handler would believe, and that came from
// the client because the request is outside the matcher of the forward_auth that
// copies it. It returns "" if there is none.
func (p Position) ForgedHeader(r *http.Request) string {
	for _, header := range p.around(r).loginHeaders {
		repl, value := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer), strings.Join(r.Header[header.name], ",")
		if value != "" && !slices.ContainsFunc(header.from, func(from string) bool { return repl.ReplaceAll(from, "") == value }) {
			return header.name
		}
	}
	return ""
}
