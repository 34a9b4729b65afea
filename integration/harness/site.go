package harness

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// The statuses with which a gate lets a user in and turns one away.
const (
	Admitted = http.StatusOK
	Full     = http.StatusTooManyRequests
)

// APIConfig serves only the API, for the applications MyApp and default.
var APIConfig = Global("application MyApp") + Site("arcs_api")

// APIKey is the key of KeyedAPIConfig.
const APIKey = "a-key-that-is-long-enough"

// KeyedAPIConfig is APIConfig with a key for MyApp.
var KeyedAPIConfig = Global("application MyApp {\napi_key "+APIKey+"\n}") + Site("arcs_api")

// SiteWithAPI serves the API at /default, and the directives everywhere else.
func SiteWithAPI(directives string) string {
	return Site("handle /default {\narcs_api\n}\nhandle {\n" + directives + "\n}")
}

// StartSite starts SiteWithAPI, and returns a client of that API too.
func StartSite(t *testing.T, directives string) (*Server, API) {
	t.Helper()
	server := Start(t, SiteWithAPI(directives))
	return server, server.API("/default")
}

// ProxyTo starts an app, and returns the directive that proxies to it.
func ProxyTo(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	return "reverse_proxy " + StartBackend(t, handler)
}

// StartBackend serves an app on a loopback port until the test ends.
func StartBackend(t *testing.T, handler http.Handler) (address string) {
	t.Helper()
	backend := httptest.NewServer(handler)
	t.Cleanup(backend.Close)
	return backend.Listener.Addr().String()
}

// CountingApp starts an app, and returns the directive that proxies to it.
func CountingApp(t *testing.T) (directive string, served *atomic.Int32) {
	t.Helper()
	served = new(atomic.Int32)
	return ProxyTo(t, func(http.ResponseWriter, *http.Request) { served.Add(1) }), served
}
