package gate

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/form"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/rotation"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

const (
	// questionVar marks the gate's own GET, which every gate lets pass.
	questionVar     = "arcs.may_open"
	questionTimeout = 10 * time.Second
	pageTime        = time.Second
	maxDenialBytes  = 1 << 20
	// A grant is reused for between one and two of grantLife.
	grantLife = 30 * time.Second
	maxGrants = 10_000
)

// permission is what the app says of a user who asks for the editor.
type permission uint8

const (
	unasked permission = iota
	granted
	// unclear lets the user wait for the lock, but neither see its holder nor take over.
	unclear
	denied
)

// asksApp reports whether the gate, where it is a lock, has anything to keep from outsiders.
func (g *Gate) asksApp() bool { return g.ShowHolders || g.Takeover || g.MayOpen != "" }

func isQuestion(r *http.Request) bool { return caddyhttp.GetVar(r.Context(), questionVar) != nil }

// access returns the user's permission, and asks the app unless it has lately granted it. Afresh asks in any case.
func (l *lock) access(w http.ResponseWriter, r *http.Request, afresh bool) permission {
	key := l.command().Key()
	switch {
	case l.permission != unasked:
	case !afresh && l.gate.grants.has(key):
		l.permission = granted
	default:
		if l.permission = l.ask(w, r); l.permission == granted {
			l.gate.grants.add(key)
		}
	}
	return l.permission
}

func (l *lock) ask(w http.ResponseWriter, r *http.Request) permission {
	target, err := l.editorURL(r, r.URL)
	if err != nil {
		l.gate.log.Warn("may_open gives no URI", zap.Error(err))
		return unclear
	}
	ctx, cancel := context.WithTimeout(r.Context(), questionTimeout)
	defer cancel()
	answer := &denial{header: http.Header{}, enough: cancel}
	question := routes.Subrequest(ctx, answer, r, target)
	caddyhttp.SetVar(question.Context(), questionVar, true)
	form.Forget(question)
	if len(r.Header[actionHeader]) > 0 {
		question.Header.Set("Accept", "text/html,*/*")
	}
	if writes, _ := l.gate.matches(l.gate.release, question); writes {
		answer.status = http.StatusMethodNotAllowed
	} else {
		answer.record(question, l.next)
	}
	if cookies := rotation.In(answer.header, r.Header, target.Path); answer.status/100 == 2 || cookies.Remember() {
		cookies.PassOn(w, r)
	}

	opened := false
	l.inspect(func(view arcs.View) { _, opened = view.Edits().Seen(l.user, l.resource) })
	switch status := answer.status; {
	case status/100 == 2, status == http.StatusMethodNotAllowed && opened:
		return granted
	case status == http.StatusMethodNotAllowed || status >= http.StatusInternalServerError,
		// The form may go to a URL that takes no GET, and someone who has typed text must get it back.
		opened && (r.Method != http.MethodGet || standsForPost(r)):
		l.gate.log.Warn("the app did not show its editor, so the lock names no holder: check may_open", zap.String("path", target.Path), zap.Int("status", status))
		return unclear
	}
	l.denial = answer
	return denied
}

// editorURL is may_open's, or else the request's own as a GET can ask for it.
func (l *lock) editorURL(r *http.Request, own *url.URL) (*url.URL, error) {
	if l.gate.MayOpen == "" {
		target := *own
		// Of a form, it gets the fields that name the document, and none that could say to change it.
		names := url.Values{}
		for _, field := range l.gate.formFields {
			if value, known := l.stack.formField(field); known {
				names.Set(field, value)
			}
		}
		query, _, _ := strings.Cut(target.RawQuery, methodParameter)
		target.RawQuery = joinQueries(without(query, names), names.Encode())
		return &target, nil
	}
	var target *url.URL
	err := l.gate.position.AsMatched(r, l.gate.match, func() (err error) {
		target, err = l.gate.mayOpen.url(l.stack)
		return err
	})
	return target, err
}

// currentURL is where the browser finds the current version.
func (l *lock) currentURL(r *http.Request) string {
	// The request's URL may have lost a prefix on its way here.
	sent := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request).URL
	target, err := l.editorURL(r, sent)
	if err != nil {
		return ""
	}
	prefix, stripped := strings.CutSuffix(sent.EscapedPath(), r.URL.EscapedPath())
	if !stripped || l.gate.MayOpen == "" {
		prefix = ""
	}
	// Two slashes would begin the name of another site.
	return "/" + strings.TrimLeft(prefix+target.RequestURI(), "/")
}

// relayDenial gives an outsider what the app says to them, as if there were no lock.
func (l *lock) relayDenial(w http.ResponseWriter, r *http.Request) error {
	l.retreat()
	reply.ForbidCaching(w)
	switch d := l.denial; {
	case d.err != nil:
		maps.Copy(w.Header(), d.header)
		return d.err
	case d.cut:
		return l.answer(w, r, *l.denial.refusal())
	default:
		maps.Copy(w.Header(), d.header)
		w.WriteHeader(d.status)
		_, _ = w.Write(d.body.Bytes()) // Only a client that has left makes a write fail.
		return nil
	}
}

// admitControl says why a control request at a lock may not go on, if it may not.
func (v *visit) admitControl(w http.ResponseWriter, r *http.Request, action string, next caddyhttp.Handler) error {
	leases, err := v.gate.app.Node(r.Context())
	if err != nil || !v.isLock() || !v.gate.asksApp() {
		return nil //nolint:nilerr // The action meets the same error, and answers it.
	}
	l, holds := &lock{visit: v, leases: leases, next: next}, false
	v.lock = l
	l.inspect(func(view arcs.View) { _, holds = view.Holder(v.user, v.resource) })
	if holds && action != takeoverAction {
		return nil
	}
	switch permission := l.access(w, r, action == takeoverAction); {
	case permission == denied:
		return l.denial.refusal()
	case permission == unclear && action == takeoverAction:
		return badRequest(http.StatusForbidden, "The app has not shown that you may open this.")
	}
	return nil
}

// hideHolders takes out of a status what only those whom the app lets in may know or do.
func (l *lock) hideHolders(w http.ResponseWriter, r *http.Request, s *page.Status) {
	if l != nil && !s.Interrupted && (s.Takeover || len(s.Holders) > 0) && l.access(w, r, false) != granted {
		s.Takeover, s.Holders = false, nil
	}
}

// denial records the app's reply to the gate's question, and keeps its body only if that is a no.
type denial struct {
	header http.Header
	status int
	body   bytes.Buffer
	// err is set if a handler raised the status instead of answering.
	err error
	// enough ends the question, and cut says that the body was too long.
	enough func()
	cut    bool
}

func (d *denial) record(question *http.Request, next caddyhttp.Handler) {
	defer func() {
		// A proxy aborts a reply that is not read to its end.
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			panic(p)
		} else if p != nil {
			d.cut = true
			d.WriteHeader(http.StatusBadGateway)
		}
	}()
	d.err = next.ServeHTTP(d, question)
	if raised, ok := errors.AsType[caddyhttp.HandlerError](d.err); ok && raised.StatusCode != statusClientLeft {
		d.WriteHeader(raised.StatusCode)
	} else if d.err != nil {
		d.WriteHeader(http.StatusBadGateway)
	}
	d.WriteHeader(http.StatusOK)
}

func (d *denial) refusal() *refusal {
	code := d.status
	if code < http.StatusBadRequest {
		code = http.StatusForbidden
	}
	return badRequest(code, "The app does not let you open this.")
}

// Header implements http.ResponseWriter.
func (d *denial) Header() http.Header { return d.header }

// WriteHeader implements http.ResponseWriter.
func (d *denial) WriteHeader(status int) {
	if d.status == 0 && status >= http.StatusOK {
		// The editor itself is of no use here, and could be a stream that never ends. A proxy
		// logs a warning for each reply that it breaks off, so an ordinary page gets time to end.
		if d.status = status; status/100 == 2 {
			time.AfterFunc(pageTime, d.enough)
		}
	}
}

func (d *denial) Write(p []byte) (int, error) {
	if d.WriteHeader(http.StatusOK); d.body.Len()+len(p) > maxDenialBytes {
		d.cut = true
		d.enough()
	} else if d.status/100 != 2 {
		d.body.Write(p)
	}
	return len(p), nil
}

// Flush implements http.Flusher, without which a proxy logs an error.
func (*denial) Flush() {}

// grants remembers whom the app has lately let in, so that a waiting page does not have it asked at each poll.
type grants struct {
	mu              sync.Mutex
	recent, earlier map[arcs.Key]bool
	since           time.Time
}

func (g *grants) has(key arcs.Key) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.age()
	return g.recent[key] || g.earlier[key]
}

func (g *grants) add(key arcs.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.age()
	g.recent[key] = true
}

func (g *grants) age() {
	if age := time.Since(g.since); age >= 2*grantLife {
		g.recent, g.earlier, g.since = map[arcs.Key]bool{}, nil, time.Now()
	} else if age >= grantLife || len(g.recent) >= maxGrants {
		g.recent, g.earlier, g.since = map[arcs.Key]bool{}, g.recent, g.since.Add(min(age, grantLife))
	}
}
