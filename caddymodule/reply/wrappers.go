package reply

import (
	"net/http"
	"reflect"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Caddy gives a handler no way to opt out of the wrappers around its writer, so
// the functions here change them, for this one request. They touch only what
// Caddy exports, but need reflection because the wrappers' own types are private.
// A wrapper whose owner reaches through it from another goroutine, as a gate does
// to end a request, is a sync.Locker, and is locked while those beneath it change.

var (
	recorderType = reflect.TypeOf(caddyhttp.NewResponseRecorder(nil, nil, nil))
	wrapperType  = reflect.TypeFor[caddyhttp.ResponseWriterWrapper]()
)

// unwrap returns the writer beneath w, or nil if w is the server's own.
func unwrap(w http.ResponseWriter) http.ResponseWriter {
	if wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter }); ok {
		return wrapper.Unwrap()
	}
	return nil
}

// stopBuffering makes every recorder from w down pass the reply straight on, as it
// does the writer that adds a script to the app's pages.
// Handlers such as templates and intercept record a body in order to rewrite it,
// and leave alone one that their recorder did not buffer. Escaping the body would
// not do: templates can have any delimiters, and plain text has no escapes.
func stopBuffering(w http.ResponseWriter) {
	for ; w != nil; w = unwrap(w) {
		if shared, ok := w.(sync.Locker); ok {
			shared.Lock()
			defer shared.Unlock()
		}
		if editor, ok := w.(interface{ PassUntouched() }); ok {
			editor.PassUntouched()
		}
		// The recorders of logs and metrics have no buffer, and must go on counting.
		if reflect.TypeOf(w) == recorderType && w.(caddyhttp.ResponseRecorder).Buffer() != nil {
			passing := caddyhttp.NewResponseRecorder(unwrap(w), w.(caddyhttp.ResponseRecorder).Buffer(), nil)
			reflect.ValueOf(w).Elem().Set(reflect.ValueOf(passing).Elem())
		}
	}
}

// insertLast puts last beneath the lowest wrapper that is built on Caddy's
// ResponseWriterWrapper, and reports whether there is one. That is usually the
// server's own, which error routes write through too.
func insertLast(w http.ResponseWriter, last *lastWriter) bool {
	if shared, ok := w.(sync.Locker); ok {
		shared.Lock()
		defer shared.Unlock()
	}
	beneath := unwrap(w)
	if beneath == nil {
		return false
	}
	if insertLast(beneath, last) {
		return true
	}
	wrapper := embeddedWrapper(w)
	if wrapper != nil {
		last.ResponseWriter, wrapper.ResponseWriter = wrapper.ResponseWriter, last
	}
	return wrapper != nil
}

// embeddedWrapper returns the ResponseWriterWrapper that w begins with, if any.
func embeddedWrapper(w http.ResponseWriter) *caddyhttp.ResponseWriterWrapper {
	writer := reflect.Indirect(reflect.ValueOf(w))
	if writer.Kind() != reflect.Struct || writer.NumField() == 0 {
		return nil
	}
	field := reflect.Indirect(writer.Field(0))
	if !field.CanSet() || field.Type() != wrapperType {
		return nil
	}
	return field.Addr().Interface().(*caddyhttp.ResponseWriterWrapper)
}
