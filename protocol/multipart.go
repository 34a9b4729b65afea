package protocol

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"slices"
	"strings"
)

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
		if len(fields) == maxCallFields {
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
