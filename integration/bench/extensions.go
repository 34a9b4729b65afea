package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const subscriptions = 1000

// jsonCall is a call of the JSON protocol.
type jsonCall struct {
	Method                           string
	UserID, ResourceID               string `json:",omitempty"`
	SubscriptionID, Filter, Callback string `json:",omitempty"`
	Capacity, Wait                   int    `json:",omitempty"`
}

// json prebuilds a request whose calls must all succeed.
func (a apiServer) json(body []jsonCall, array bool) exchange {
	text, err := json.Marshal(body)
	harness.Check(a.session, err)
	if !array {
		text = text[1 : len(text)-1]
	}
	request := harness.Request{Method: http.MethodPost, Path: "/default", Header: harness.Header{"Content-Type": "application/json"}, Body: string(text)}
	e := newExchange(a.session, a.Server, request, "")
	e.succeeds = len(body)
	return e
}

// extensionCases measures arrays, waiting, and what subscriptions cost a grant.
func extensionCases(s *session, _ options) []*benchCase {
	subscriber := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.Cleanup(subscriber.Close)
	plain := startAPI(s, "")
	watched := startAPI(s, harness.Global("application default {\ncallbacks "+subscriber.URL+"\ncallback_secret 0123456789abcdef0123456789abcdef\n}"))

	// Each subscriber follows the evictions of its own document, of which there are none.
	var subscribe []jsonCall
	for i := range subscriptions {
		filter := fmt.Sprintf(`type == "evicted" && resource.startsWith("doc:%d/")`, i)
		subscribe = append(subscribe, jsonCall{Method: "Subscribe", SubscriptionID: fmt.Sprint(i), Filter: filter, Callback: subscriber.URL})
	}
	playOnce(s, watched.Server, 1, func(int) []exchange { return []exchange{watched.json(subscribe, true)} })

	single := plain.arrayCase("JSON, 0 subscriptions", 1, false)
	cases := []*benchCase{single, watched.arrayCase(fmt.Sprintf("JSON, %d subscriptions", subscriptions), 1, false)}
	for _, size := range []int{1, 100, 1000} {
		cases = append(cases, plain.arrayCase(fmt.Sprintf("arrays of %d", size), size, true))
	}
	for _, c := range cases[1:] {
		c.baseline = single
	}
	return append(cases, plain.handoverCase())
}

// arrayCase binds and releases, with so many calls in each request.
func (a apiServer) arrayCase(name string, size int, array bool) *benchCase {
	c := httpCase("Bind and Release, "+name, a.Server, apiClients, func(client int) (script []exchange) {
		a.api.Expect(1, harness.Begin(userName(client), threshold))
		pair := []jsonCall{
			{Method: "Bind", UserID: userName(client), ResourceID: name, Capacity: apiClients},
			{Method: "Release", UserID: userName(client), ResourceID: name},
		}
		for request := range 2 {
			calls := make([]jsonCall, size)
			for i := range calls {
				calls[i] = pair[(request*size+i)%2]
			}
			script = append(script, a.json(calls, array))
		}
		return script
	})
	c.callsEach = size
	return c
}

// handover passes one lock back and forth. Its time runs from the holder's Release
// to the reply to the waiter's Bind.
type handover struct {
	// Each script is a waiting Bind and a Release.
	holder, waiter *httpClient
	granted        chan error
}

func (a apiServer) handoverCase() *benchCase {
	program := func(user string) *httpClient {
		a.api.Expect(1, harness.Begin(user, threshold))
		return &httpClient{addr: a.Addr, script: []exchange{
			a.json([]jsonCall{{Method: "Bind", UserID: user, ResourceID: "baton", Wait: 60}}, false),
			a.json([]jsonCall{{Method: "Release", UserID: user, ResourceID: "baton"}}, false),
		}}
	}
	h := &handover{holder: program("holder"), waiter: program("waiter"), granted: make(chan error, 1)}
	a.api.Expect(1, harness.Bind("holder", "baton", ""))
	h.holder.next = 1
	return &benchCase{name: "Release to the waiter's grant", clients: []client{h}, pids: []int{a.PID()}}
}

func (h *handover) connect(deadline time.Time) error {
	if err := h.holder.connect(deadline); err != nil {
		return err
	}
	return h.waiter.connect(deadline)
}

func (h *handover) close() {
	h.holder.close()
	h.waiter.close()
}

// prepare gives the waiter time to take its place.
func (h *handover) prepare() {
	waiter := h.waiter
	go func() { h.granted <- waiter.call() }()
	time.Sleep(2 * time.Millisecond)
}

func (h *handover) call() error {
	if err := h.holder.call(); err != nil {
		return err
	}
	h.holder, h.waiter = h.waiter, h.holder
	return <-h.granted
}
