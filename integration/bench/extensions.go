package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const subscriptions = 1000

// extensionCases measures arrays, tokens, waiting, and what subscriptions cost a grant.
func extensionCases(s *session, _ options) []*benchCase {
	callback, global := s.startSubscriber()
	plain, watched := s.startAPI("", ""), s.startAPI(global, "")
	plain.begin(anyone)
	watched.begin(anyone)
	// Each subscriber follows the evictions of its own document, of which there are none.
	watched.play(subscriptions, watched.subscribe(harness.Basic, anyone, `type == "evicted" && resource.startsWith("doc:`+anyDigits+`/")`, callback))

	withToken := func(call harness.Call) exchange {
		return plain.result(plain.request(jsonProtocol, call).With("Arcs-Token", "secret-"+anyone), 1)
	}
	plain.play(apiClients, withToken(harness.Begin(anyGuest, threshold)))
	guarded := bindAndRelease(anyGuest, newPool(), apiClients)

	alone := plain.load("Bind and Release, one client", 1, 1, plain.script(harness.Basic, bindAndRelease(anyone, newPool(), 1)...)...)
	return append(against(plain.bindCase("JSON", jsonProtocol),
		watched.bindCase(fmt.Sprintf("JSON, %d subscriptions", subscriptions), jsonProtocol),
		plain.load("Bind and Release, JSON with a token", apiClients, apiClients, withToken(guarded[0]), withToken(guarded[1])),
		plain.arrayCase("", 2), plain.arrayCase("", arraySize), plain.arrayCase("", longestArray),
	), alone, plain.handoverCase())
}

// handover passes one lock back and forth. Its time runs from the holder's Release
// to the reply to the waiter's Bind.
type handover struct {
	// Each script is a waiting Bind and a Release.
	holder, waiter *scriptClient
	granted        chan error
}

func (a apiServer) handoverCase() *benchCase {
	program := func(user string) *scriptClient {
		a.api.Expect(1, harness.Begin(user, threshold))
		return &scriptClient{addr: a.addr, script: []exchange{
			a.result(a.request(harness.Basic, harness.Bind(user, "baton", "")).With("Arcs-Wait", "60"), 1),
			a.result(a.request(harness.Basic, harness.Release(user, "baton")), 1),
		}}
	}
	h := &handover{holder: program("holder"), waiter: program("waiter"), granted: make(chan error, 1)}
	a.api.Expect(1, harness.Bind("holder", "baton", ""))
	h.holder.next = 1
	return a.newCase("Release to the waiter's grant", h)
}

func (h *handover) connect() error { return cmp.Or(h.holder.connect(), h.waiter.connect()) }

func (h *handover) close() {
	h.holder.close()
	h.waiter.close()
}

// prepare gives the waiter time to take its place.
func (h *handover) prepare() {
	waiter := h.waiter
	go func() { h.granted <- waiter.call() }()
	time.Sleep(2 * ms)
}

func (h *handover) call() error {
	if err := h.holder.call(); err != nil {
		return err
	}
	h.holder, h.waiter = h.waiter, h.holder
	return <-h.granted
}
