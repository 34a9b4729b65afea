package integration

import (
	"flag"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	// The tests only run the product. Linking it too makes go test's cache
	// notice when it changes.
	_ "github.com/caddy-arcs/caddy-arcs"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at
	// once. The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	defer h.RemoveBinary()
	m.Run()
}

const (
	admitted = http.StatusOK
	full     = http.StatusTooManyRequests
)

// apiConfig serves only the API, for the applications MyApp and default.
var apiConfig = h.Global("application MyApp") + h.Site("arcs_api")

// gate returns a gate that knows users by a header and has no queue.
func gate(arguments string, options ...string) string {
	return h.Gate(arguments, append([]string{"when_full refuse"}, options...)...)
}

// siteWithAPI serves the API at /default, and the directives everywhere else.
func siteWithAPI(directives string) string {
	return h.Site("handle /default {\narcs_api\n}\nhandle {\n" + directives + "\n}")
}

// startSite starts siteWithAPI, and returns a client of that API too.
func startSite(t *testing.T, directives string) (*h.Server, h.API) {
	t.Helper()
	server := h.Start(t, siteWithAPI(directives))
	return server, server.API("/default")
}

// proxyTo starts an app, and returns the directive that proxies to it.
func proxyTo(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	return "reverse_proxy " + startBackend(t, handler)
}

func startBackend(t *testing.T, handler http.Handler) (address string) {
	t.Helper()
	backend := httptest.NewServer(handler)
	t.Cleanup(backend.Close)
	return backend.Listener.Addr().String()
}

// basicAuth returns a login for these users, all with the password of signedIn.
func basicAuth(t *testing.T, users ...string) string {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte("demo"), bcrypt.MinCost)
	h.Check(t, err)
	block := "basic_auth {\n"
	for _, user := range users {
		block += user + " " + string(hash) + "\n"
	}
	return block + "}\n"
}

func signedIn(user string) h.Request {
	return h.Request{Path: "/", Header: basicCredentials(user, "demo")}
}

func basicCredentials(user, password string) h.Header {
	request := http.Request{Header: http.Header{}}
	request.SetBasicAuth(user, password)
	return h.Header{"Authorization": request.Header.Get("Authorization")}
}

func expectRows(t *testing.T, info h.Info, want ...string) {
	t.Helper()
	if got := info.Rows(); !slices.Equal(got, want) {
		t.Fatalf("Info: got %q, want %q", got, want)
	}
}

func expectHolders(t *testing.T, api h.API, resource string, want ...string) {
	t.Helper()
	h.ExpectHolders(t, api.Info(), resource, want...)
}

// expectUnchanged compares every column, the times too.
func expectUnchanged(t *testing.T, api h.API, before h.Info) {
	t.Helper()
	if after := api.Info(); !slices.Equal(before.Users, after.Users) || !slices.Equal(before.Bindings, after.Bindings) {
		t.Fatalf("Info changed from\n%+v\nto\n%+v", before, after)
	}
}

func expectMention(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in %q", word, text)
		}
	}
}

// expectError requires an error that holds the words.
func expectError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got success, want an error with %q", words)
	}
	expectMention(t, err.Error(), words...)
}

// enters reports whether the gate lets a user in. It must otherwise be full.
func enters(t *testing.T, server *h.Server, user string) bool {
	t.Helper()
	reply := server.Send(h.Visit(user, "/"))
	if reply.Status != admitted && reply.Status != full {
		t.Fatalf("%s: got %v", user, reply)
	}
	return reply.Status == admitted
}

// awaitEviction polls until a rival wins, which must take the whole threshold.
// The holder's last activity came after activeAfter, so that a slow machine
// only makes the measured time longer.
func awaitEviction(t *testing.T, activeAfter time.Time, threshold time.Duration, rivalWins func() bool) {
	t.Helper()
	h.Eventually(t, "the rival gets the seat", rivalWins)
	if idle := time.Since(activeAfter); idle < threshold {
		t.Fatalf("evicted after at most %v, with a threshold of %v", idle, threshold)
	}
}
