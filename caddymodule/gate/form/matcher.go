package form

import (
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() {
	caddy.RegisterModule(Matcher{})
}

// Matcher matches a request by the fields of its form, or else of its query. Each field
// must have one of its values, or if none is listed, must be there.
type Matcher map[string][]string

// CaddyModule returns the Caddy module information.
func (Matcher) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.matchers.arcs_form", New: func() caddy.Module { return new(Matcher) }}
}

// UnmarshalCaddyfile reads lines of this form. Those with the same field add to its values.
//
//	arcs_form <field> [<value...>]
func (m *Matcher) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	if *m == nil {
		*m = Matcher{}
	}
	for d.Next() {
		words := d.RemainingArgs()
		if len(words) == 0 || words[0] == "" || d.NextBlock(0) {
			return d.Err("arcs_form takes a field and any of its values, as in `arcs_form do edit save`")
		}
		(*m)[words[0]] = append((*m)[words[0]], words[1:]...)
	}
	return nil
}

// Validate implements caddy.Validator.
func (m Matcher) Validate() error {
	if _, unnamed := m[""]; unnamed || len(m) == 0 {
		return errors.New(`arcs_form needs a field's name, as in {"do": ["edit"]}`)
	}
	return nil
}

// MatchWithError implements caddyhttp.RequestMatcherWithError.
func (m Matcher) MatchWithError(r *http.Request) (bool, error) {
	f, err := Read(r)
	if err != nil {
		return false, err
	}
	// The order decides which late field is refused, so it must always be the same.
	for _, name := range slices.Sorted(maps.Keys(m)) {
		values, wanted := f.Choices(r, name), m[name]
		isWanted := func(value string) bool { return len(wanted) == 0 || slices.Contains(wanted, value) }
		switch i := slices.IndexFunc(values, isWanted); {
		case i < 0:
			f.rest.refuse(func(late Field) bool {
				value, named := late.choice(name)
				return named && isWanted(value)
			})
			return false, nil
		case len(wanted) == 0:
			f.use(name, "")
		default:
			f.use(name, values[i])
		}
	}
	return true, nil
}

var (
	_ caddyhttp.RequestMatcherWithError = Matcher{}
	_ caddy.Validator                   = Matcher{}
	_ caddyfile.Unmarshaler             = (*Matcher)(nil)
)
