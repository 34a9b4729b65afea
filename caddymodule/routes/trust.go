package routes

import (
	"fmt"
	"slices"
	"strings"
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
	// Grants says that the value alone decides who has access, so the client must not be able to choose it.
	Grants bool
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

// readings has all that a Reader decides by. For a gate, that includes its own matchers.
func (s spot) readings() []Reading {
	readings := s.handler.(Reader).Reads()
	if gate, ok := s.handler.(Gate); ok {
		readings = append(readings, readingOf(decodeMatchers(gate.OwnMatchers())))
	}
	return readings
}

// blockReadings has what decides whether Caddy runs a gate at all.
func (s spot) blockReadings() (readings []Reading) {
	if _, ok := s.handler.(Gate); ok {
		for _, block := range s.blocks {
			readings = append(readings, readingOf(block.matchers))
		}
	}
	return readings
}

// checkTrust looks for a placeholder that is read before anything sets it, and set afterwards.
func (s spot) checkTrust() error {
	f := s.flow(append(s.readings(), s.blockReadings()...))
	for _, u := range f.uses {
		header, isHeader := strings.CutPrefix(u.key, headerPrefix)
		// A header that only some requests get is the client's own in the others.
		// If it comes from a login, ForgedHeader tells those apart.
		settles := func(a assignment) bool { return a.key == u.key && (a.always || !isHeader || f.comesFromLogin(a)) }
		if slices.ContainsFunc(f.assignments[:u.at], settles) {
			continue
		}
		for _, later := range f.assignments[u.at:] {
			const advice = "put the directives in one route block, in the order in which they must run, with the login first"
			if later.key == u.key && isHeader && f.comesFromLogin(later) {
				return fmt.Errorf("%s would believe the client's own %s header, which is read before %s has set it, so anyone could choose its value: %s", s, header, later.directive, advice)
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
