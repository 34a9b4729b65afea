package api

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
)

// publicURL is the URL that the client asked for, without its query: as it was
// before any rewrite, and in front of any trusted proxy.
func publicURL(r *http.Request) string {
	asked := r.URL
	if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		asked = original.URL
	}
	public := url.URL{Scheme: "http", Host: r.Host, Path: asked.Path, RawPath: asked.RawPath}
	if r.TLS != nil {
		public.Scheme = "https"
	}
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && r.Host == "" {
		public.Host = local.String() // HTTP/1.0 needs no Host
	}
	if access.FromTrustedProxy(r) {
		if scheme := strings.ToLower(firstHop(r, "X-Forwarded-Proto")); scheme == "http" || scheme == "https" {
			public.Scheme = scheme
		}
		public.Host = cmp.Or(firstHop(r, "X-Forwarded-Host"), public.Host)
	}
	return public.String()
}

// firstHop is the value that the proxy nearest to the client gave a header.
func firstHop(r *http.Request, header string) string {
	first, _, _ := strings.Cut(r.Header.Get(header), ",")
	return strings.TrimSpace(first)
}
