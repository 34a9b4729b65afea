// Package form reads the fields of a request's form, and leaves the body for the app exactly as
// it came. It has the arcs_form matcher, and what the {arcs.form.*} placeholders give.
package form

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

const (
	maxBody   = 8 << 20
	maxFields = 10_000
	// step is how much of a body is read at a time. The first takes no more memory than a connection does.
	step       = 32 << 10
	allBodies  = 128 << 20
	contextVar = "arcs.form"
)

// bodies bounds those that are in memory together. A client must send what it takes of it.
var bodies = pace.NewAllowance(allBodies)

var (
	errTooLarge = caddyhttp.Error(http.StatusRequestEntityTooLarge, fmt.Errorf("the form is over %d MiB, or has over %d fields", maxBody>>20, maxFields))
	errBusy     = caddyhttp.Error(http.StatusServiceUnavailable, errors.New("too many large forms are being read"))
)

// Field is one field of a form that is not a file.
type Field struct{ Name, Value string }

// Form is what a request's body says. It is empty if the body is no form.
type Form struct {
	Fields []Field
	err    error
	// used has the fields that a matcher or a placeholder went by.
	used url.Values
	// rest is nil unless more fields may follow a large file.
	rest *rest
}

// IsWhole reports whether Fields has all of the form's.
func (f *Form) IsWhole() bool { return f.err == nil && f.rest == nil }

// String keeps the fields out of {vars.*} and logs.
func (*Form) String() string { return "" }

// Known returns the request's form if it has been read, and otherwise an empty one.
func Known(r *http.Request) *Form {
	if f, ok := caddyhttp.GetVar(r.Context(), contextVar).(*Form); ok {
		return f
	}
	return new(Form)
}

// Read returns the request's form. Its error is a caddyhttp.HandlerError. Even then,
// the form has the fields that could be read, and the body is as it was.
func Read(r *http.Request) (*Form, error) {
	if f, ok := caddyhttp.GetVar(r.Context(), contextVar).(*Form); ok {
		return f, f.err
	}
	f := new(Form)
	if r.Body == nil || r.Body == http.NoBody || r.ContentLength == 0 {
		return f, nil
	}
	mediaType, boundary := typeOf(r)
	if mediaType != "application/x-www-form-urlencoded" && mediaType != "multipart/form-data" {
		return f, nil
	}
	caddyhttp.SetVar(r.Context(), contextVar, f)
	body, err := peek(r)
	if mediaType == "multipart/form-data" {
		if inFile := f.readParts(body, boundary); inFile && len(body) > maxBody {
			f.rest = newRest(r.Body, boundary)
			r.Body, err = f.rest, nil
		}
	} else if err == nil {
		f.readEncoded(string(body))
	}
	if f.err = err; len(f.Fields) > maxFields {
		f.err = errTooLarge
	}
	return f, f.err
}

// typeOf goes by the start of the header, as PHP does, so that a malformed parameter hides no form.
func typeOf(r *http.Request) (mediaType, boundary string) {
	header := r.Header.Get("Content-Type")
	_, parameters, _ := mime.ParseMediaType(header)
	if end := strings.IndexAny(header, ";, "); end >= 0 {
		header = header[:end]
	}
	return strings.ToLower(header), parameters["boundary"]
}

// peek reads the body up to the limit, and puts what it has read back in front of the rest.
func peek(r *http.Request) (body []byte, err error) {
	var read bytes.Buffer
	original, rest, taken := r.Body, io.Reader(r.Body), 0
	for err == nil {
		switch _, err = io.CopyN(&read, original, step); {
		case errors.Is(err, io.EOF):
			rest = http.NoBody
		case err != nil:
			rest, err = failingReader{err}, caddyhttp.Error(http.StatusBadRequest, err)
		case read.Len() > maxBody:
			err = errTooLarge
		case bodies.Take(r.Context(), step):
			taken += step
		default:
			err = errBusy
		}
	}
	if taken > 0 {
		context.AfterFunc(r.Context(), func() { bodies.Give(taken) })
	}
	r.Body = replay{io.MultiReader(bytes.NewReader(read.Bytes()), rest), original}
	if rest == http.NoBody {
		err = nil
	}
	return read.Bytes(), err
}

type replay struct {
	io.Reader
	io.Closer
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

func (f *Form) readEncoded(text string) {
	for pair := range strings.SplitSeq(text, "&") {
		if name, value, _ := strings.Cut(pair, "="); name != "" && len(f.Fields) <= maxFields {
			f.Fields = append(f.Fields, Field{Text(Unescape(name)), Text(Unescape(value))})
		}
	}
}

// readParts reports whether the body ends inside a file.
func (f *Form) readParts(body []byte, boundary string) (inFile bool) {
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	for len(f.Fields) <= maxFields {
		part, err := parts.NextRawPart()
		if err != nil {
			break
		}
		if part.FileName() != "" {
			if _, err := io.Copy(io.Discard, part); err != nil {
				return true
			}
		} else if value, err := io.ReadAll(part); err == nil {
			f.Fields = append(f.Fields, Field{Text(part.FormName()), Text(string(value))})
		}
	}
	return false
}

// Forget is for a request that was given another's variables, but not its body.
func Forget(r *http.Request) { caddyhttp.SetVar(r.Context(), contextVar, nil) }
