package protocol

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const (
	methodField = "Method"
	// charsetField is filled in by a browser with the charset of the form.
	charsetField  = "_charset_"
	maxFormFields = 32
)

var errTooManyFields = fmt.Errorf("too many arguments: the form has over %d fields", maxFormFields)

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
		if len(fields) == maxFormFields {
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

func decodeMultipart(r request, c *call) error {
	if r.boundary == "" {
		return errors.New("the multipart content type names no boundary")
	}
	// The reader's own errors quote the body, and it takes a body that stops
	// inside a part's headers for a whole one.
	malformed := errors.New("the multipart body is malformed, or lacks its closing boundary")
	if !strings.Contains(r.body, "--"+r.boundary+"--") {
		return malformed
	}
	_, body := cutMark(r.body)
	parts := multipart.NewReader(strings.NewReader(body), r.boundary)
	fields := make([]formField, 0, 8)
	buffer := takeBuffer()
	defer returnBuffer(buffer)
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF means that the body was cut short.
			return setFields(fields, r.charset, c)
		}
		if err != nil {
			return malformed
		}
		if len(fields) == maxFormFields {
			return errTooManyFields
		}
		f, err := readPart(part, buffer)
		if err != nil {
			return err
		}
		fields = append(fields, f)
	}
}

// usualDispositions names a part by the header that nearly every client writes
// for it, since parsing that is a quarter of the work of a multipart call.
var usualDispositions = func() map[string]string {
	names := map[string]string{}
	for _, m := range methods {
		for _, name := range append(namesOf(m.Arguments), methodField) {
			names[`form-data; name="`+name+`"`] = name
		}
	}
	return names
}()

func partName(part *multipart.Part) string {
	if name, usual := usualDispositions[part.Header.Get("Content-Disposition")]; usual {
		return name
	}
	return part.FormName()
}

func isVerbatim(name string) bool {
	return slices.ContainsFunc(methods, func(m *method) bool {
		return slices.ContainsFunc(m.Arguments, func(a argument) bool { return a.verbatim && a.Name == name })
	})
}

func readPart(part *multipart.Part, buffer *bytes.Buffer) (formField, error) {
	f := formField{name: partName(part)}
	if f.name == "" {
		return f, errors.New("a part of the multipart body has no form-data name")
	}
	var content io.Reader = part
	if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
		content = base64.NewDecoder(base64.StdEncoding, part)
	}
	buffer.Reset()
	if _, err := buffer.ReadFrom(content); err != nil {
		return f, fmt.Errorf("the part %s is cut short or badly encoded", quote(f.name))
	}
	raw := buffer.String()
	f.charset, f.raw = cutMark(raw)
	if f.charset == utf8Charset && isVerbatim(f.name) {
		// In UTF-8 the mark is a character like any other, and free text is kept exactly.
		f.raw = raw
	}
	parameters, err := typeParameters(part.Header.Get("Content-Type"))
	if label := parameters["charset"]; label != "" && f.charset == nil {
		f.charset, err = charsetNamed(label)
	}
	return f, err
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
