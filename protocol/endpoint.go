// Package protocol speaks the ARCS API over HTTP. One table of methods drives
// the Basic, FormPost, SOAP and JSON codecs, the WSDL and the OpenAPI document.
package protocol

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// Service runs calls. *calls.Service is one. The text of its errors is shown
// to the caller.
type Service interface {
	Do(ctx context.Context, command arcs.Command) (arcs.Result, error)
	Run(ctx context.Context, calls []arcs.Call) ([]arcs.Answer, error)
	Wait(ctx context.Context, command arcs.Command, longest time.Duration) (arcs.Result, error)
	Rows(calls []arcs.Call) (copied, frozen int)
	Subscriptions(application string) ([]events.Subscription, error)
}

// Endpoint serves one application: POST calls and GET ?wsdl.
type Endpoint struct {
	Service     Service
	Application string
	Limits      rules.Limits
	Callbacks   Callbacks
	// Waiting readies a request for a long wait. The wait stops when the context
	// ends, and done is called after it.
	Waiting func(http.ResponseWriter, *http.Request) (ctx context.Context, done func())
}

// Serve answers r. address gives the application's URL as the client sees it,
// and is only called for the WSDL.
func (e *Endpoint) Serve(w http.ResponseWriter, r *http.Request, address func() string) {
	if r.Method == http.MethodPost {
		e.serveCall(w, r)
		return
	}
	switch asked, withExtras := asksForWSDL(r); {
	case !asked:
		w.Header().Set("Allow", "POST")
		Refuse(w, r, http.StatusMethodNotAllowed, "a call is a POST, not "+quote(r.Method)+"; GET ?wsdl describes the calls")
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		writeWSDL(w, address(), withExtras)
	default:
		w.Header().Set("Allow", "GET, HEAD, POST")
		Refuse(w, r, http.StatusMethodNotAllowed, "the WSDL is read with GET, not "+quote(r.Method))
	}
}

// Refuse answers with an error decided by the caller (404, 401, 403, 503). A
// SOAP request gets a fault, but keeps the status so that a challenge works.
func Refuse(w http.ResponseWriter, r *http.Request, status int, cause string) {
	f := &failure{status: status, cause: cause, keepStatus: true}
	f.write(w, codecOf(r).writer)
}

func (e *Endpoint) serveCall(w http.ResponseWriter, r *http.Request) {
	codec := codecOf(r)
	c := &call{writer: codec.writer, callbacks: e.Callbacks}
	c.command.Application, c.command.Limits = e.Application, e.Limits
	defer c.share.giveBack()
	if err := codec.read(w, r, c); err != nil {
		asFailure(err).write(w, c.writer)
		return
	}
	if c.array != nil {
		if err := e.runArray(r.Context(), c.array, &c.share); err != nil {
			asFailure(err).write(w, c.writer)
			return
		}
		c.array.write(w)
		c.array.recycle()
		return
	}
	content, err := e.run(w, r, c)
	if err != nil {
		asFailure(err).write(w, c.writer)
		return
	}
	c.writer.writeReply(w, c.method, content)
}

func asksForWSDL(r *http.Request) (asked, withExtras bool) {
	for name, values := range r.URL.Query() {
		if strings.EqualFold(name, "wsdl") {
			return true, strings.EqualFold(values[0], "extras")
		}
	}
	return false, false
}
