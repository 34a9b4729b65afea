package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// member is a name and its value, which is unquoted if it is a string.
type member struct {
	name, value string
	kind        jsontext.Kind
}

// jsonReader walks the objects of a document. Text without escapes is a slice
// of the source, so reading a call allocates nothing.
type jsonReader struct {
	source  string
	buffer  bytes.Buffer
	decoder jsontext.Decoder
	members []member
	// hasEscapes is false for most documents, and saves looking in each text.
	hasEscapes bool
}

var jsonReaders = sync.Pool{New: func() any { return new(jsonReader) }}

// newJSONReader leaves repeated names to its caller, who must close it.
func newJSONReader(source string) *jsonReader {
	j, _ := jsonReaders.Get().(*jsonReader)
	j.source, j.hasEscapes = source, strings.Contains(source, `\`)
	j.buffer.Reset()
	j.buffer.WriteString(source)
	j.decoder.Reset(&j.buffer, jsontext.AllowDuplicateNames(true))
	return j
}

func (j *jsonReader) close() {
	if len(j.source) <= maxPooledBytes {
		jsonReaders.Put(j)
	}
}

// eachMember reads an object, which is called subject in errors.
func (j *jsonReader) eachMember(subject string, visit func(member) error) error {
	if start, err := j.decoder.ReadToken(); err != nil {
		return malformedJSON(err)
	} else if start.Kind() != '{' {
		return fmt.Errorf("%s must be a JSON object", subject)
	}
	for j.decoder.PeekKind() != '}' {
		name, _, err := j.readValue()
		if err != nil {
			return err
		}
		value, kind, err := j.readValue()
		if err != nil {
			return err
		}
		if err := visit(member{name, value, kind}); err != nil {
			return err
		}
	}
	_, err := j.decoder.ReadToken()
	return malformedJSON(err)
}

// readList reads a document that is one array. read must take one element.
func readList(text string, read func(*jsonReader) error) error {
	j := newJSONReader(text)
	defer j.close()
	if j.decoder.PeekKind() != '[' {
		return errors.New("it must be a JSON array")
	}
	if err := j.eachElement(func() error { return read(j) }); err != nil {
		return err
	}
	return j.readEnd()
}

// eachElement reads the array that comes next.
func (j *jsonReader) eachElement(read func() error) error {
	if _, err := j.decoder.ReadToken(); err != nil {
		return malformedJSON(err)
	}
	for j.decoder.PeekKind() != ']' {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := j.decoder.ReadToken()
	return malformedJSON(err)
}

func (j *jsonReader) readValue() (string, jsontext.Kind, error) {
	raw, err := j.decoder.ReadValue()
	if err != nil {
		return "", 0, malformedJSON(err)
	}
	end := int(j.decoder.InputOffset())
	text := j.source[end-len(raw) : end]
	switch {
	case text[0] != '"':
		return text, raw.Kind(), nil
	case !j.hasEscapes || !strings.Contains(text, `\`):
		return text[1 : len(text)-1], '"', nil
	}
	unquoted, err := jsontext.AppendUnquote(nil, raw)
	return string(unquoted), '"', malformedJSON(err)
}

func (j *jsonReader) readEnd() error {
	end := j.decoder.InputOffset()
	if _, err := j.decoder.ReadToken(); err != io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
		return fmt.Errorf("the JSON goes on after its end, at byte %d", end)
	}
	return nil
}

// malformedJSON words a decoder's error, whose own text may quote a secret.
func malformedJSON(err error) error {
	if err == nil {
		return nil
	}
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON is empty or cut short")
	}
	return fmt.Errorf("JSON syntax error at byte %d: look for a stray or missing comma or quote, a bad escape or half of a surrogate pair", syntax.ByteOffset)
}
