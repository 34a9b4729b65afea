package page

import (
	"bytes"
	"cmp"
	"encoding/json"
	"html/template"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

// Pages writes a gate's refusals. It is safe for concurrent use.
type Pages struct {
	// custom is nil for the built-in page.
	custom      *template.Template
	reportFault sync.Once
	branding    branding
}

// New loads a template file, and tries it on every state. The file "" is the
// built-in page.
func New(templateFile string) (*Pages, error) {
	if templateFile == "" {
		return &Pages{}, nil
	}
	custom, err := loadCustom(templateFile)
	if err != nil {
		return nil, err
	}
	return &Pages{custom: custom}, nil
}

// Refuse answers a request that the gate does not let through, as a page, JSON
// or text. For a page, it reads the request's body. No cache may keep the reply,
// so it needs no Vary.
func (p *Pages) Refuse(w http.ResponseWriter, r *http.Request, code int, s Status) {
	switch negotiateFormat(r.Header["Accept"]) {
	case asPage:
		p.writePage(reply.Own(w), r, code, s)
	case asJSON:
		WriteJSON(w, code, new(s))
	default:
		w = reply.Own(w)
		writeHeader(w, code, "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, s.Summary()+"\n") // Only a client that has left makes a write fail.
	}
}

// WriteJSON answers a control request, or a report from the script in the app's pages.
func WriteJSON[Answer any](w http.ResponseWriter, code int, s Answer) {
	w = reply.Own(w)
	writeHeader(w, code, "application/json")
	_ = json.NewEncoder(w).Encode(s) // Only a client that has left makes it fail.
}

func writeHeader(w http.ResponseWriter, code int, contentType string) {
	w.Header()["Content-Type"] = []string{contentType}
	w.WriteHeader(code)
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// largestRecycled keeps the page of a long form out of the pool.
const largestRecycled = 256 << 10

func recycle(body *bytes.Buffer) {
	if body.Reset(); body.Cap() <= largestRecycled {
		buffers.Put(body)
	}
}

func (p *Pages) writePage(w http.ResponseWriter, r *http.Request, code int, s Status) {
	text := negotiateLanguage(r.Header.Get("Accept-Language"))
	var form *Form
	switch {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
	case s.State == Logout:
		// The form has reached the app, so there is nothing to send again.
	case s.Interrupted:
		// The app has had some of the body, and the rest could begin inside a secret.
		form = new(Form)
	default:
		weight := formWeight(r)
		kept := weight == 0 || largeForms.Take(r.Context(), weight)
		form = readForm(w, r, kept)
		if kept && weight > 0 {
			defer largeForms.Give(weight)
			w = &pace.Writer{ResponseWriter: w}
		}
	}
	body := buffers.Get().(*bytes.Buffer)
	defer recycle(body)
	policy := p.render(body, s, text, form, visitor.Target(r))
	if s.Takeover {
		// No other site may frame the page and trick someone into the button.
		policy += "; frame-ancestors 'self'"
	}
	header := w.Header()
	values := []string{policy, strconv.Itoa(body.Len())}
	header["Content-Security-Policy"], header["Content-Length"] = values[0:1:1], values[1:2:2]
	writeHeader(w, code, "text/html; charset=utf-8")
	_, _ = w.Write(body.Bytes()) // Only a client that has left makes a write fail.
}

// render writes the page, and returns the content security policy for it.
func (p *Pages) render(body *bytes.Buffer, s Status, text *messages, form *Form, target string) (policy string) {
	if s.State == Stale {
		return p.renderStale(body, s, text, form)
	}
	if s.State != Waiting {
		// Someone whose turn it is still has a place, which would only confuse them.
		s.Position, s.EstimateSeconds = 0, 0
	}
	// Templates get a copy, so that the usual page's data can stay on the stack.
	d := newData(s, text, form)
	d.target, d.branding = target, p.branding
	if p.custom != nil {
		err := p.custom.Execute(body, new(*d))
		if err == nil {
			return customPolicy
		}
		p.reportFault.Do(func() {
			caddy.Log().Named("http.handlers.arcs_gate").Error("the page template failed; serving the built-in page", zap.Error(err))
		})
		body.Reset()
	}
	if form == nil {
		skeletonFor(builtIn, d).fill(body, d)
	} else {
		renderBuiltIn(body, builtIn, new(*d))
	}
	return cmp.Or(p.branding.policy, builtInPolicy)
}
