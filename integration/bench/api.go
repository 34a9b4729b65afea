package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	// The threshold outlasts any run, so that nobody is evicted.
	threshold        = "86400"
	thresholdSeconds = 86400

	arraySize    = 100
	longestArray = 1000
)

// jsonProtocol joins those of the harness, which cannot write it.
var (
	jsonProtocol = harness.Protocol{Name: "JSON", ContentType: "application/json"}
	protocols    = append(slices.Clone(harness.Protocols), jsonProtocol)
)

// jsonCall is harness.Call as JSON.
type jsonCall struct {
	Method                                               string
	UserID, ResourceID, Threshold, Capacity, Data, Count string `json:",omitempty"`
}

// apiServer has the API at /default, and a bare handler for other paths.
type apiServer struct {
	service
	api harness.API
}

// startAPI takes options of the arcs block, and more directives for the site.
func (s *session) startAPI(global, directives string) apiServer {
	server := s.startCaddy(apiConfig(global, directives))
	a := apiServer{server, server.caddy.API("/default")}
	harness.Eventually(s, "the node reaches its store", func() bool {
		_, err := a.api.TryInfo("", "lock")
		return err == nil
	})
	a.checkLimitWith(a)
	return a
}

func apiConfig(global, directives string) string {
	return harness.Global(global) + harness.Site("route {\narcs_api /default\n"+directives+"\nrespond "+appPage+"\n}")
}

// checkLimitWith checks that a lock taken here is refused at a node of the same store.
func (a apiServer) checkLimitWith(other apiServer) {
	a.api.Expect(1, harness.Begin("first", ""), harness.Begin("second", ""), harness.Bind("first", "lock", ""))
	other.api.Expect(0, harness.Bind("second", "lock", ""))
	other.api.Expect(1, harness.End("first"), harness.End("second"))
}

func (a apiServer) request(protocol harness.Protocol, call harness.Call) harness.Request {
	if protocol.Name == jsonProtocol.Name {
		return jsonRequest(a.session, jsonCall(call))
	}
	api := a.api
	api.Protocol = protocol
	return api.Request(call)
}

func jsonRequest[T any](s *session, body T) harness.Request {
	text, err := json.Marshal(body)
	harness.Check(s, err)
	return harness.Request{Method: http.MethodPost, Path: "/default", Header: harness.Header{"Content-Type": jsonProtocol.ContentType}, Body: string(text)}
}

// result prebuilds a request that must get this result code.
func (a apiServer) result(r harness.Request, code int) exchange {
	switch contentType := r.Header["Content-Type"]; {
	case contentType == jsonProtocol.ContentType:
		return a.exchange(r, fmt.Sprint(`"Success":`, code)).partly()
	case strings.Contains(contentType, "xml"):
		return a.exchange(r, fmt.Sprintf("<Success>%d<", code)).partly()
	}
	return a.exchange(r, strconv.Itoa(code))
}

// script prebuilds calls that must all succeed.
func (a apiServer) script(protocol harness.Protocol, calls ...harness.Call) (script []exchange) {
	for _, call := range calls {
		script = append(script, a.result(a.request(protocol, call), 1))
	}
	return script
}

// array prebuilds one request whose calls must all succeed.
func (a apiServer) array(calls []harness.Call) exchange {
	body := make([]jsonCall, len(calls))
	for i, call := range calls {
		body[i] = jsonCall(call)
	}
	e := a.result(jsonRequest(a.session, body), 1)
	e.times = len(calls)
	return e
}

// fill makes the calls for each of many users, in arrays.
func (a apiServer) fill(users int, calls func(user string) []harness.Call) {
	const senders = 4
	each := longestArray / len(calls(anyone))
	harness.Check(a.session, inParallel(senders, func(sender int) error {
		for first := sender * each; first < users; first += senders * each {
			var array []harness.Call
			for n := first; n < min(first+each, users); n++ {
				array = append(array, calls(userName(n))...)
			}
			a.play(1, a.array(array))
		}
		return nil
	}))
}

// begin gives each of the API's clients a session.
func (a apiServer) begin(user string) {
	a.play(apiClients, a.script(harness.Basic, harness.Begin(user, threshold))...)
}

// calls has each of the API's clients repeat the calls as a user of its own.
func (a apiServer) calls(name string, protocol harness.Protocol, calls ...harness.Call) *benchCase {
	return a.load(name, apiClients, apiClients, a.script(protocol, calls...)...)
}

// A round may end on a Bind, so each case needs a resource of its own.
func bindAndRelease(user, resource string, capacity int) []harness.Call {
	return []harness.Call{harness.Bind(user, resource, strconv.Itoa(capacity)), harness.Release(user, resource)}
}

var pools int

func newPool() string {
	pools++
	return fmt.Sprintf("pool-%03d", pools)
}

func (a apiServer) bindCase(how string, protocol harness.Protocol) *benchCase {
	return a.calls("Bind and Release, "+how, protocol, bindAndRelease(anyone, newPool(), apiClients)...)
}

// arrayCase binds and releases, with an even number of calls in each request.
func (a apiServer) arrayCase(where string, size int) *benchCase {
	array := a.array(slices.Repeat(bindAndRelease(anyone, newPool(), apiClients), size/2))
	c := a.load(fmt.Sprintf("Bind and Release, arrays of %d%s", size, where), apiClients, apiClients, array)
	c.callsEach = size
	return c
}
