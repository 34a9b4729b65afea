package form

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

const (
	// lateValueBytes is how much of a late field is judged. It is more than any name of a document or an action.
	lateValueBytes = 4 << 10
	// lag is how far the app's reading stays behind the parser's. It is more than a value that is
	// being judged, together with the 4 KiB that the parser reads ahead.
	lag = step
	// maxHeld is reached only by a part whose headers do not end.
	maxHeld = 4 * step
)

// rest is the body of a form that has a file too large to read ahead. The matcher also sees a site's
// large uploads, and must not stop them. So the request goes on by the fields before that file, and
// the later ones are checked as the app reads. If one of them would have changed what the gate did,
// the body breaks off before the app has that field.
type rest struct {
	io.Closer
	parts *multipart.Reader
	// part is being passed on, or is nil between two.
	part io.Reader
	// held is what the parser has read and the app has not, and after is what follows the last part.
	held  heldBytes
	after io.Reader
	ended bool
	err   error

	// A proxy reads the body on a goroutine of its own, while the gate may still be looking at the form.
	mu      sync.Mutex
	matters []func(Field) bool
}

func newRest(body io.ReadCloser, boundary string) *rest {
	r := &rest{Closer: body, after: body}
	r.parts = multipart.NewReader(io.TeeReader(body, &r.held), boundary)
	return r
}

// refuse says which late fields must not reach the app. It does nothing for a form that was read whole.
func (r *rest) refuse(matters func(Field) bool) {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.matters = append(r.matters, matters)
	}
}

func (r *rest) Read(p []byte) (int, error) {
	for r.err == nil && !r.ended && r.held.Len() <= lag {
		r.err = r.advance()
	}
	switch {
	case r.err != nil:
		return 0, r.err
	case !r.ended:
		return r.held.Read(p[:min(len(p), r.held.Len()-lag)])
	case r.held.Len() > 0:
		return r.held.Read(p)
	}
	return r.after.Read(p)
}

// advance has the parser read a little more.
func (r *rest) advance() error {
	if r.part != nil {
		_, err := io.CopyN(io.Discard, r.part, step)
		if err == io.EOF { //nolint:errorlint // A wrapped one means that the body was cut short.
			r.part, err = nil, nil
		}
		return unreadable(err)
	}
	part, err := r.parts.NextRawPart()
	if r.ended = err == io.EOF; r.ended { //nolint:errorlint // As above.
		return nil
	} else if err != nil {
		return unreadable(err)
	}
	if r.part = part; part.FileName() != "" {
		return nil
	}
	value, err := io.ReadAll(io.LimitReader(part, lateValueBytes))
	if err != nil {
		return unreadable(err)
	}
	return r.judge(Field{Text(part.FormName()), Text(string(value))})
}

func (r *rest) judge(field Field) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.matters, func(matters func(Field) bool) bool { return matters(field) }) {
		return caddyhttp.Error(http.StatusRequestEntityTooLarge,
			fmt.Errorf("the field %.40q comes after %d MiB of the form: send it before the files, or in the query", field.Name, maxBody>>20))
	}
	return nil
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return caddyhttp.Error(http.StatusBadRequest, err)
}

type heldBytes struct{ bytes.Buffer }

func (h *heldBytes) Write(p []byte) (int, error) {
	if h.Len() > maxHeld {
		return 0, errors.New("the headers of one of the form's parts are too long")
	}
	return h.Buffer.Write(p)
}
