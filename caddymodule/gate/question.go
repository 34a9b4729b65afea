package gate

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/form"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/rotation"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

const (
	// questionVar marks the gate's own GET, which every gate lets pass.
	questionVar     = "arcs.may_open"
	questionTimeout = 10 * time.Second
	pageTime        = time.Second
	maxDenialBytes  = 1 << 20
)

// question is a lock's GET of the editor in a user's name. It is sent once at most.
type question struct {
	get    *http.Request
	path   string
	next   caddyhttp.Handler
	answer *appAnswer
}

func isQuestion(r *http.Request) bool { return caddyhttp.GetVar(r.Context(), questionVar) != nil }

func (g *Gate) newQuestion(r *http.Request, target *url.URL, next caddyhttp.Handler) *question {
	q := &question{path: target.Path, next: next, answer: &appAnswer{header: http.Header{}, denied: g.denied}}
	q.get = routes.Subrequest(r.Context(), q.answer, r, target)
	caddyhttp.SetVar(q.get.Context(), questionVar, true)
	form.Forget(q.get)
	if len(r.Header[actionHeader]) > 0 {
		q.get.Header.Set("Accept", "text/html,*/*")
	}
	if g.denied != nil {
		q.get.Header.Set("Accept-Encoding", "identity")
	}
	if writes, _ := g.matches(g.release, q.get); writes {
		q.answer.status = http.StatusMethodNotAllowed
	}
	return q
}

// ask returns the app's answer. If that replaces the user's cookies, the request and its reply get the new ones.
func (q *question) ask(w http.ResponseWriter, r *http.Request) *appAnswer {
	if q.answer.status != 0 {
		return q.answer
	}
	ctx, cancel := context.WithTimeout(q.get.Context(), questionTimeout)
	defer cancel()
	q.answer.enough = cancel
	q.answer.record(q.get.WithContext(ctx), q.next)
	if a := q.answer; a.denied != nil && a.status/100 == 2 && (a.header.Get("Content-Encoding") != "" || a.cut && !a.tooLong) {
		// A page that cannot be read might be a refusal.
		a.status = http.StatusBadGateway
	}
	if cookies := rotation.In(q.answer.header, r.Header, q.path); q.answer.status/100 == 2 || cookies.Remember() {
		cookies.PassOn(w, r)
	}
	return q.answer
}

// appAnswer records the app's reply to a question, and keeps its body only if that may be a no.
type appAnswer struct {
	header http.Header
	status int
	body   bytes.Buffer
	// err is set if a handler raised the status instead of answering.
	err error
	// enough ends the question. cut says that the body is not whole, and tooLong that its length is why.
	enough       func()
	cut, tooLong bool
	// denied is nil unless the app may refuse someone with a status of success.
	denied *regexp.Regexp
}

func (a *appAnswer) isYes() bool {
	return a.status/100 == 2 && (a.denied == nil || !a.denied.Match(a.body.Bytes()))
}

func (a *appAnswer) record(get *http.Request, next caddyhttp.Handler) {
	defer func() {
		// A proxy aborts a reply that is not read to its end.
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			panic(p)
		} else if p != nil {
			a.cut = true
			a.WriteHeader(http.StatusBadGateway)
		}
	}()
	a.err = next.ServeHTTP(a, get)
	if raised, ok := errors.AsType[caddyhttp.HandlerError](a.err); ok && raised.StatusCode != statusClientLeft {
		a.WriteHeader(raised.StatusCode)
	} else if a.err != nil {
		a.WriteHeader(http.StatusBadGateway)
	}
	a.WriteHeader(http.StatusOK)
}

func (a *appAnswer) refusal() *refusal {
	code := a.status
	if code < http.StatusBadRequest {
		code = http.StatusForbidden
	}
	return badRequest(code, "The app does not let you open this.")
}

// Header implements http.ResponseWriter.
func (a *appAnswer) Header() http.Header { return a.header }

// WriteHeader implements http.ResponseWriter.
func (a *appAnswer) WriteHeader(status int) {
	if a.status == 0 && status >= http.StatusOK {
		// The editor itself is of no use here, and could be a stream that never ends. A proxy
		// logs a warning for each reply that it breaks off, so an ordinary page gets time to end.
		if a.status = status; status/100 == 2 && a.denied == nil {
			time.AfterFunc(pageTime, a.enough)
		}
	}
}

func (a *appAnswer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	room := maxDenialBytes - a.body.Len()
	if a.status/100 != 2 || a.denied != nil {
		a.body.Write(p[:min(len(p), room)])
	}
	if len(p) > room {
		a.cut, a.tooLong = true, true
		a.enough()
	}
	return len(p), nil
}

// Flush implements http.Flusher, without which a proxy logs an error.
func (*appAnswer) Flush() {}
