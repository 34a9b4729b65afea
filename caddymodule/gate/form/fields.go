package form

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// ErrAmbiguous means that a field has several values. Some apps take the first and some the last.
var ErrAmbiguous = errors.New("has several different values")

// Query returns the fields of the request's query.
func Query(r *http.Request) []Field {
	var query Form
	query.readEncoded(r.URL.RawQuery)
	return query.Fields
}

// Value returns a field of the body, or else of the query. It is empty if there is none.
func (f *Form) Value(r *http.Request, name string) (string, error) {
	values := f.values(r, func(field Field) (string, bool) { return field.Value, field.Name == name })
	if values = slices.Compact(values); len(values) > 1 {
		return "", ErrAmbiguous
	}
	value := ""
	if len(values) == 1 {
		value = values[0]
		f.use(name, value)
	}
	f.rest.refuse(func(late Field) bool { return late.Name == name && late.Value != value })
	return value, nil
}

// Choices returns a field's values in the body, or else in the query. A button
// that is named do[save], as PHP apps have them, gives the field do the value save.
func (f *Form) Choices(r *http.Request, name string) []string {
	return f.values(r, func(field Field) (string, bool) { return field.choice(name) })
}

func (field Field) choice(name string) (value string, named bool) {
	if key, isElement := strings.CutPrefix(field.Name, name+"["); isElement && key != "]" && strings.HasSuffix(key, "]") {
		return strings.TrimSuffix(key, "]"), true
	}
	return field.Value, field.Name == name
}

func (f *Form) values(r *http.Request, pick func(Field) (string, bool)) (values []string) {
	for _, fields := range [][]Field{f.Fields, Query(r)} {
		for _, field := range fields {
			if value, picked := pick(field); picked {
				values = append(values, value)
			}
		}
		if values != nil {
			break
		}
	}
	return values
}

// use notes a value that was gone by. An empty one stands for the field's presence.
func (f *Form) use(name, value string) {
	if f.used == nil {
		f.used = url.Values{}
	}
	if value != "" || !f.used.Has(name) {
		f.used.Set(name, value)
	}
}

// Used returns the fields that matchers and placeholders have gone by.
func (f *Form) Used() url.Values { return f.used }
