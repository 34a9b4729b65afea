package routes

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

const groupsKey = caddy.CtxKey("route_group")

// Subrequest returns a GET of the target that can be handed to the request's next handler, as
// if it had come the same way. What happens to it leaves the request as it was.
func Subrequest(ctx context.Context, w http.ResponseWriter, r *http.Request, target *url.URL) *http.Request {
	get := r.Clone(ctx)
	get.Method, get.URL, get.RequestURI = http.MethodGet, target, target.RequestURI()
	get.Body, get.ContentLength, get.TransferEncoding, get.Trailer = http.NoBody, 0, nil, nil
	maps.DeleteFunc(get.Header, func(name string, _ []string) bool { return changesAGet(name) })

	// Caddy's placeholders and variables are tied to one request, and so is its note of the blocks that were entered.
	server, _ := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	repl := caddy.NewReplacer()
	get = caddyhttp.PrepareRequest(get, repl, w, server)
	repl.Map(replacerOf(r).Get)
	maps.Copy(get.Context().Value(caddyhttp.VarsCtxKey).(map[string]any), r.Context().Value(caddyhttp.VarsCtxKey).(map[string]any))
	if entered, ok := r.Context().Value(groupsKey).(map[string]struct{}); ok {
		maps.Copy(get.Context().Value(groupsKey).(map[string]struct{}), entered)
	}
	return get
}

// changesAGet reports whether a header could make a GET a write, a stream, or less than a whole reply.
func changesAGet(name string) bool {
	for _, prefix := range []string{"Content-", "If-", "Arcs-", "Sec-Websocket-", "X-Http-Method", "X-Method-", ":"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return name == "Range" || name == "Upgrade" || name == "Expect"
}
