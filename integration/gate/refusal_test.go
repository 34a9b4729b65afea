package gate

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// refusalTypes has the type of a refusal for each Accept header.
var refusalTypes = map[string]string{
	"":                                  "text/plain",
	"*/*":                               "text/plain",
	"application/json":                  "application/json",
	"application/json, text/plain, */*": "application/json",
	"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8": "text/html",
}

func TestRefusalFollowsAccept(t *testing.T) {
	t.Parallel()
	app, served := h.CountingApp(t)
	server, _ := h.StartSite(t, h.Gate("seats 1")+app)
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.ExpectLine(t, server, "bob", "carol")

	carol := h.Visit("carol", "/")
	for accept, contentType := range refusalTypes {
		for _, carol.Method = range []string{http.MethodGet, http.MethodHead, http.MethodPost} {
			reply := server.Expect(h.Full, carol.With("Accept", accept))
			h.ExpectPositionHeader(t, reply, 2)
			h.ExpectMention(t, reply.Header.Get("Content-Type"), contentType)
			h.ExpectMention(t, reply.Header.Get("Cache-Control"), "no-store")
			if seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After")); seconds < 1 || seconds >= 15 {
				t.Errorf("Retry-After must come before a free seat is passed on: %v", reply.Header)
			}
			if strings.Contains(reply.Body, "alice") {
				t.Errorf("the refusal names the holder: %v", reply)
			}
		}
	}
	h.ExpectMention(t, server.Expect(h.Full, carol).Body, "number 2")
	if s := h.ExpectStanding(t, server.Expect(h.Full, h.AsJSON(carol)), "waiting", 2); s.User != "carol" || s.Resource != "seats" {
		t.Errorf("got %+v", s)
	}
	if s := h.ReadStanding(t, server.Expect(http.StatusOK, h.Action("status", carol))); s.Holders != nil {
		t.Errorf("status names the holders %q", s.Holders)
	}
	if got := served.Load(); got != 1 {
		t.Errorf("the app served %d requests, want 1", got)
	}
}

func TestShowHolders(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x>{env.PORT}`
	server, api := h.StartSite(t, h.RefusingGate("seats 2", "show_holders")+"respond ok")
	server.Expect(h.Admitted, h.Visit(markup, "/"))
	api.Expect(1, h.Begin("program", ""), h.Bind("program", "seats", "2").WithData("private-data"))

	bob := h.Visit("bob", "/")
	for _, reply := range []h.Reply{server.Expect(h.Full, h.AsJSON(bob)), server.Expect(http.StatusOK, h.Action("status", bob))} {
		if got := h.ReadStanding(t, reply).Holders; !slices.Equal(got, []string{markup, "program"}) || strings.Contains(reply.Body, "private") {
			t.Errorf("got %v", reply)
		}
	}
	h.ExpectMention(t, server.Expect(h.Full, bob).Body, markup, "program")
	page := server.Expect(h.Full, bob.With("Accept", "text/html")).Body
	h.ExpectMention(t, page, "&lt;img src=x&gt;{env.PORT}", "program")
	if strings.Contains(page, "<img src=x") {
		t.Error("a holder's name became markup")
	}
}

func TestPageOffRaisesAnError(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site(h.Gate("/ seats 1", "page off", "status 503")+h.RefusingGate("/lock lock 0", "page off")+
		"respond ok\nhandle_errors {\n"+`respond "{err.status_code} {arcs.user} {arcs.resource} {arcs.position} {arcs.seat}"`+"\n}"))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	for i, user := range []string{"bob", "carol"} {
		reply := server.Expect(http.StatusServiceUnavailable, h.Visit(user, "/"))
		h.ExpectMention(t, reply.Body, fmt.Sprintf("503 %s seats %d {arcs.seat}", user, i+1))
		h.ExpectPositionHeader(t, reply, i+1)
		if reply.Header.Get("Retry-After") == "" || reply.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("a refusal has the headers %v", reply.Header)
		}
	}
	h.ExpectMention(t, server.Expect(h.Full, h.Visit("bob", "/lock")).Body, "429 bob lock {arcs.position}")
	h.ExpectMention(t, server.Expect(http.StatusForbidden, h.Request{Path: "/"}).Body, "403 {arcs.user}")
	// The operator's own page can still ask the gate.
	h.ExpectStanding(t, server.Expect(http.StatusOK, h.Action("status", h.Visit("carol", "/"))), "waiting", 2)
}

// greedyCache keeps every reply by its URL for good, unless told not to store it.
func greedyCache(origin *url.URL) http.HandlerFunc {
	proxy := httputil.NewSingleHostReverseProxy(origin)
	var mu sync.Mutex
	stored := map[string]*httptest.ResponseRecorder{}
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		reply := stored[r.RequestURI]
		if reply == nil {
			reply = httptest.NewRecorder()
			proxy.ServeHTTP(reply, r)
		}
		if !strings.Contains(reply.Header().Get("Cache-Control"), "no-store") {
			stored[r.RequestURI] = reply
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, reply.Body)
	}
}

func TestRetryThroughACacheReachesTheApp(t *testing.T) {
	t.Parallel()
	app, served := h.CountingApp(t)
	server, api := h.StartSite(t, h.Gate("seats 1")+app)
	front := h.Start(t, h.Site(h.ProxyTo(t, greedyCache(&url.URL{Scheme: "http", Host: server.Addr}))))
	server.Expect(h.Admitted, h.Visit("alice", "/"))

	bob := h.Visit("bob", "/")
	for accept := range refusalTypes {
		front.Expect(h.Full, bob.With("Accept", accept))
	}
	front.Expect(http.StatusOK, h.Action("status", bob))
	api.Expect(1, h.End("alice"))
	// The second reply comes from the cache, which shows that it is at work.
	for range 2 {
		front.Expect(h.Admitted, bob)
		if got := served.Load(); got != 2 {
			t.Fatalf("the app served %d requests, want 2", got)
		}
	}
}

func TestBadInputTakesNoSeat(t *testing.T) {
	t.Parallel()
	app, served := h.CountingApp(t)
	server, api := h.StartSite(t, h.Gate("seats 9")+h.Gate("doc:{query.doc} 1")+app)
	tooLong := strings.Repeat("x", 1025)
	for _, bad := range []struct{ user, doc, cause string }{
		{"alice", "", "empty"}, {"alice", "+", "empty"}, {"alice", tooLong, "resource"},
		{"alice", "a%00b", "resource"}, {"alice", "a%0D%0Ab", "resource"}, {"alice", "a%FFb", "resource"},
		{tooLong, "a", "user"}, {"al\tice", "a", "user"}, {"al\xffice", "a", "user"},
	} {
		visit := h.Visit(bad.user, "/?doc="+bad.doc)
		h.ExpectMention(t, server.Expect(http.StatusBadRequest, visit).Body, bad.cause)
		server.Expect(http.StatusBadRequest, h.Action("wait", visit).With("Arcs-Resource", "doc:a"))
		h.ExpectRows(t, api.Info())
	}
	if got := served.Load(); got != 0 {
		t.Errorf("the app served %d requests", got)
	}

	server.Expect(h.Admitted, h.Visit("alice", "/?doc={env.PORT}"))
	h.ExpectHolders(t, api.Info(), "doc:{env.PORT}", "alice")
}

func TestOneUsersSeatsAndPlacesAreBounded(t *testing.T) {
	t.Parallel()
	const mostSeats, mostPlaces = 256, 32
	server, api := h.StartSite(t, h.Gate("doc:{path.0} 1")+"respond ok")
	doc := func(user string, n int) h.Request { return h.AsJSON(h.Visit(user, fmt.Sprint("/", n))) }

	for n := range mostSeats {
		server.Expect(h.Admitted, doc("hoarder", n))
	}
	h.ExpectMention(t, h.ExpectStanding(t, server.Expect(h.Full, doc("hoarder", mostSeats)), "limit", 0).Detail, "256")
	server.Expect(h.Admitted, doc("hoarder", 0))
	server.Expect(h.Admitted, doc("alice", mostSeats))

	for n := range mostPlaces {
		h.ExpectStanding(t, server.Expect(h.Full, doc("bob", n)), "waiting", 1)
	}
	h.ExpectMention(t, h.ExpectStanding(t, server.Expect(h.Full, doc("bob", mostPlaces)), "limit", 0).Detail, "32")
	h.ExpectStanding(t, server.Expect(h.Full, doc("carol", mostPlaces)), "waiting", 1)
	server.Expect(h.Admitted, doc("bob", mostSeats+1))

	// Giving one up makes room for another.
	server.Expect(http.StatusOK, h.Action("release", doc("bob", 0)))
	h.ExpectStanding(t, server.Expect(h.Full, doc("bob", mostPlaces)), "waiting", 2)
	server.Expect(http.StatusOK, h.Action("release", doc("hoarder", 0)))
	server.Expect(h.Admitted, doc("hoarder", mostSeats+2))
	if got := len(api.Info().Bindings); got != mostSeats+2 {
		t.Errorf("got %d bindings, want %d", got, mostSeats+2)
	}
}
