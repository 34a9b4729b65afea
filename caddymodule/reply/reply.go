// Package reply gets the replies that we write ourselves to the client as they
// were written. Other handlers wrap the response writer and work on whatever
// passes through it: templates executes the body, a deferred header directive
// replaces headers, and timeouts end a reply that waits. Operators write those
// lines for their app, and each of them would harm a reply of ours.
package reply

import (
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Own returns the writer for a reply of ours. No other handler can execute or
// replace the body, change its type or a page's content security policy, or let
// a cache keep it. The site's other headers, compression, logs and metrics still
// apply. Call it before setting a policy.
func Own(w http.ResponseWriter) http.ResponseWriter {
	own := &ownWriter{ResponseWriter: w}
	own.headers.sitePolicies = w.Header()[policyHeader]
	return own
}

// ForbidCaching is for a reply about one visitor that another handler will
// write, such as an error route's page.
func ForbidCaching(w http.ResponseWriter) {
	headers := &fixedHeaders{cacheControl: noStore}
	headers.apply(w.Header())
	EditLast(w, headers.apply)
}

// EditLast has edit called with the reply's header after every deferred header directive.
func EditLast(w http.ResponseWriter, edit func(http.Header)) { insertLast(w, &lastWriter{edit: edit}) }

// includeHeader is on the requests that a template makes with httpInclude.
const includeHeader = "Caddy-Templates-Include"

var errIncluded = errors.New("a template may not include this reply, since it would execute the names in it")

// RefuseInclude returns an error if a template made the request. Templates
// execute what they include, unless it has an error status.
func RefuseInclude(r *http.Request) error {
	if len(r.Header[includeHeader]) > 0 {
		return caddyhttp.Error(http.StatusForbidden, errIncluded)
	}
	return nil
}

// ownWriter is the first writer that a reply of ours passes. It does its work
// only once the reply begins, so a handler that returns an error instead has
// changed nothing.
type ownWriter struct {
	http.ResponseWriter
	headers fixedHeaders
	last    lastWriter
	begun   bool
}

func (w *ownWriter) WriteHeader(status int) {
	if !w.begun {
		w.begun = true
		w.headers.take(w.Header())
		w.last.edit = w.headers.apply
		stopBuffering(w.ResponseWriter)
		if !insertLast(w.ResponseWriter, &w.last) {
			w.headers.apply(w.Header())
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *ownWriter) Write(p []byte) (int, error) {
	if !w.begun {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriter.Write(p)
}

// Unwrap serves http.ResponseController.
func (w *ownWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// lastWriter is the last writer that a reply passes, after every deferred header directive.
type lastWriter struct {
	caddyhttp.ResponseWriterWrapper
	edit  func(http.Header)
	begun bool
}

func (w *lastWriter) WriteHeader(status int) {
	w.begun = status >= http.StatusOK
	w.edit(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

func (w *lastWriter) Write(p []byte) (int, error) {
	if !w.begun {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriter.Write(p)
}
