package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

const (
	methodField = "Method"
	// charsetField is filled in by a browser with the charset of the form.
	charsetField = "_charset_"
	// maxCallFields bounds the fields of a form, and the members of a JSON call.
	maxCallFields = 32
)

var errTooManyFields = fmt.Errorf("too many arguments: the form has over %d fields", maxCallFields)

// formField is one field, its value still in the bytes of its charset.
type formField struct {
	name, raw string
	// charset is nil unless the field declares its own.
	charset *charset
}

// decodeFormOrBasic reads a body whose label says little: curl and others call
// everything a form. Only a form has "=" in its first line.
func decodeFormOrBasic(r request, c *call) error {
	set, body, err := bodyCharset(r.body, r.charset)
	if err != nil {
		return err
	}
	label := r.charset
	if set.wide {
		if body, err = set.decode("the body", body); err != nil {
			return err
		}
	}
	if body != r.body {
		// Past a mark, or once decoded, the body is UTF-8 and so are its escapes.
		label = utf8Charset.name
	}
	body = strings.TrimLeftFunc(body, unicode.IsSpace)
	if i := strings.IndexAny(body, foreignMarks+lineEnds); i < 0 || body[i] != '=' {
		return decodeBasic(r, c)
	}
	return decodeURLEncoded(trimBlankLines(body), label, c)
}

// trimBlankLines drops the blank lines after text, but not the spaces that end
// its last line, which may be Data.
func trimBlankLines(text string) string {
	end := len(strings.TrimRight(text, " \t"+lineEnds))
	spaces, _ := cutLine(text[end:])
	return text[:end+len(spaces)]
}

// decodeURLEncoded does not use url.ParseQuery, which refuses a raw semicolon
// and loses the order of the fields.
func decodeURLEncoded(body, label string, c *call) error {
	fields := make([]formField, 0, 8)
	for pair := range strings.SplitSeq(body, "&") {
		if pair == "" {
			continue
		}
		if len(fields) == maxCallFields {
			return errTooManyFields
		}
		escapedName, escapedValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(escapedName)
		raw, valueErr := url.QueryUnescape(escapedValue)
		if nameErr != nil || valueErr != nil {
			return fmt.Errorf("the field %s has a bad percent escape: write a percent sign as %%25", quote(escapedName))
		}
		fields = append(fields, formField{name: name, raw: raw})
	}
	return setFields(fields, label, c)
}

// setFields fills c from a form. label is the charset that the request declares.
func setFields(fields []formField, label string, c *call) error {
	declared, err := onlyField(fields, charsetField)
	if err != nil {
		return err
	}
	fallback, err := charsetNamed(cmp.Or(label, declared.raw))
	if err != nil {
		return err
	}
	if err := chooseFormMethod(fields, fallback, c); err != nil {
		return err
	}
	for _, f := range fields {
		if f.name == methodField || f.name == charsetField {
			continue
		}
		position, err := c.position(f.name)
		if err != nil {
			return err
		}
		value, err := f.text(fallback)
		if err != nil {
			return err
		}
		if err := c.set(position, value); err != nil {
			return err
		}
	}
	return nil
}

func chooseFormMethod(fields []formField, fallback *charset, c *call) error {
	chosen, err := onlyField(fields, methodField)
	if err != nil {
		return err
	}
	if chosen.name == "" {
		for _, f := range fields {
			if strings.EqualFold(f.name, methodField) {
				return unknownName("field", f.name, []string{methodField})
			}
		}
		return errors.New("the form has no Method field")
	}
	name, err := chosen.text(fallback)
	if err != nil {
		return err
	}
	return c.choose(name)
}

// onlyField finds a field that may occur once, or gives the zero field.
func onlyField(fields []formField, name string) (found formField, err error) {
	for _, f := range fields {
		if f.name != name {
			continue
		}
		if found.name != "" {
			return f, repeated(name)
		}
		found = f
	}
	return found, nil
}

func (f formField) text(fallback *charset) (string, error) {
	return cmp.Or(f.charset, fallback).decode(f.name, f.raw)
}
