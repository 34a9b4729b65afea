package page

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"time"

	fields "github.com/caddy-arcs/caddy-arcs/caddymodule/gate/form"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

// The bounds on showing a refused form.
const (
	maxFormText   = 1 << 20
	maxFormFields = 1000
	maxFieldName  = 256
	// maxEncodedForm lets every byte of the text be escaped.
	maxEncodedForm = 3*maxFormText + 64<<10
	// maxFormBody includes the files that are skipped.
	maxFormBody = 64 << 20
	maxFormTime = 10 * time.Second
	// smallForm takes no more memory than its connection.
	smallForm      = 16 << 10
	largeFormBytes = 32 << 20
)

// largeForms bounds the others together, since anyone may send them.
var largeForms = pace.NewAllowance(largeFormBytes)

// Form is what someone typed into a form that the gate refused.
type Form struct {
	// Fields has the long ones first. It lacks files, secrets and blank fields.
	Fields []Field
	// Cut says that there was, or may have been, more.
	Cut bool

	seen, size int
}

// Field is one field of a Form.
type Field struct{ Name, Value string }

// Long reports whether the value needs more than a line.
func (f Field) Long() bool { return len(f.Value) > 80 || strings.Contains(f.Value, "\n") }

// formWeight is what a request's form takes of largeForms.
func formWeight(r *http.Request) int {
	switch {
	case r.ContentLength < 0:
		return maxEncodedForm
	case r.ContentLength <= smallForm:
		return 0
	}
	return int(min(r.ContentLength, maxEncodedForm))
}

// readForm takes the whole body, and its fields only if they may be kept.
func readForm(w http.ResponseWriter, r *http.Request, kept bool) *Form {
	form := new(Form)
	if r.Body == nil {
		return form
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(maxFormTime)) // Each of Caddy's protocols can.
	body := http.MaxBytesReader(nil, r.Body, maxFormBody)
	switch mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); {
	case !kept:
		form.Cut = true
	case mediaType == "application/x-www-form-urlencoded":
		form.readEncoded(body)
	case mediaType == "multipart/form-data":
		form.readParts(multipart.NewReader(body, parameters["boundary"]))
	}
	// A browser that cannot finish its upload may show an error instead of the page.
	_, _ = io.Copy(io.Discard, body)

	// The long fields are the ones that hurt to lose.
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(form.Fields, func(a, b Field) int { return cmp.Compare(rank[a.Long()], rank[b.Long()]) })
	return form
}

// readEncoded keeps the fields' order, which url.ParseQuery would lose.
func (f *Form) readEncoded(body io.Reader) {
	encoded, err := io.ReadAll(io.LimitReader(body, maxEncodedForm))
	text := string(encoded)
	if err != nil || len(text) == maxEncodedForm {
		f.Cut = true
		if escape := strings.LastIndexByte(text, '%'); escape >= 0 && escape >= len(text)-2 {
			text = text[:escape]
		}
	}
	for pair := range strings.SplitSeq(text, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if !f.add(fields.Unescape(name), fields.Unescape(value)) {
			return
		}
	}
}

func (f *Form) readParts(parts *multipart.Reader) {
	for {
		part, err := parts.NextPart()
		if err != nil {
			// NextPart wraps io.EOF for a body that ends too soon.
			f.Cut = f.Cut || !errors.Is(err, io.EOF) || errors.Unwrap(err) != nil
			return
		}
		if part.FileName() != "" {
			continue
		}
		value, err := io.ReadAll(io.LimitReader(part, maxFormText+1))
		f.Cut = f.Cut || err != nil
		if !f.add(part.FormName(), string(value)) {
			return
		}
	}
}

// add keeps a field that is worth showing, and reports whether more would fit.
func (f *Form) add(name, value string) bool {
	if strings.TrimSpace(value) == "" {
		return true
	}
	// Hidden fields count too, which bounds the work of judging names.
	if f.seen++; f.seen > maxFormFields {
		f.Cut = true
		return false
	}
	if len(name) > maxFieldName {
		f.Cut = true
		return true
	}
	// Text that was cut short may end inside a character, and is UTF-8 all the same.
	if !f.Cut && len(value) <= maxFormText {
		name, value = fields.Text(name), fields.Text(value)
	}
	if name == "" || secret(name, value) {
		return true
	}
	kept := value[:min(len(value), maxFormText-f.size)]
	f.size += len(kept)
	if kept != "" {
		f.Fields = append(f.Fields, Field{strings.ToValidUTF8(name, "\ufffd"), strings.ToValidUTF8(kept, "\ufffd")})
	}
	f.Cut = f.Cut || len(kept) < len(value)
	return len(kept) == len(value)
}
