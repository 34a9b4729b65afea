package routes

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// Gate is a handler that either passes a request on as it is, or refuses it.
type Gate interface {
	// OwnMatchers returns the matchers that say which requests it applies to,
	// as the config writes them.
	OwnMatchers() caddyhttp.RawMatcherSets
}

// Ungated marks a handler that answers every request it gets, and that gates
// leave alone even where Caddy orders them first, as it does with handle_path.
type Ungated interface{ Ungated() }

// kind says what a handler may do with a request.
type kind int

const (
	// unknown handlers might do anything, which includes serving the app.
	unknown kind = iota
	// neutral handlers pass the request on as it is. They are gates, or they
	// only work on bodies, replies or logs.
	neutral
	// preparing handlers serve nothing, but change what later handlers see.
	preparing
	// serving handlers answer every request that they get, and may reach the app.
	serving
	// ungated handlers answer every request too, but never reach the app.
	ungated
)

var (
	neutralModules   = []string{"encode", "intercept", "log_append", "push", "request_body", "templates", "timeouts", "tracing"}
	preparingModules = []string{"authentication", "headers", "map", "rewrite", "vars"}
)

func kindOf(handler caddyhttp.MiddlewareHandler) kind {
	switch handler := handler.(type) {
	case Gate:
		return neutral
	case Ungated:
		return ungated
	case *fileserver.FileServer:
		if !handler.PassThru {
			return serving
		}
	case *reverseproxy.Handler:
		if isForwardAuth(handler) {
			return preparing
		} else if len(handler.HandleResponse) == 0 {
			return serving
		}
	}
	if name := caddy.GetModuleName(handler); slices.Contains(neutralModules, name) {
		return neutral
	} else if slices.Contains(preparingModules, name) {
		return preparing
	}
	return unknown
}

// isForwardAuth recognises the proxy that the directive expands to, which asks a
// fixed URI about the request instead of passing it on.
func isForwardAuth(proxy *reverseproxy.Handler) bool {
	return len(proxy.HandleResponse) > 0 &&
		proxy.Rewrite != nil && proxy.Rewrite.Method == http.MethodGet && proxy.Rewrite.URI != "" &&
		proxy.Headers != nil && proxy.Headers.Request != nil && proxy.Headers.Request.Set.Get("X-Forwarded-Uri") != ""
}

// is reports whether the node's handler has the type T.
func is[T any](n node) bool {
	_, ok := n.handler.(T)
	return ok
}
