package main

import (
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// startSubscriber returns a callback, and the options of the arcs block that allow it.
func (s *session) startSubscriber() (url, global string) {
	subscriber := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.Cleanup(subscriber.Close)
	return subscriber.URL, "application default {\ncallbacks " + subscriber.URL + "\ncallback_secret 0123456789abcdef0123456789abcdef\n}"
}

// The harness has no event methods, so their arguments go in the places of Bind's and are renamed.
var (
	subscriptionNames = strings.NewReplacer("UserID", "SubscriptionID", "ResourceID", "Filter", "Capacity", "Callback")
	publicationNames  = strings.NewReplacer(`"UserID":"build=41"`, `"Attributes":{"build":41}`, "UserID", "Attributes")
)

func renamed(r harness.Request, names *strings.Replacer) harness.Request {
	r.Body = names.Replace(r.Body)
	return r
}

func (a apiServer) subscribe(protocol harness.Protocol, id, filter, callback string) exchange {
	call := harness.Call{Method: "Subscribe", UserID: id, ResourceID: filter, Capacity: callback}
	return a.result(renamed(a.request(protocol, call), subscriptionNames), 1)
}

// methodCases compares each method in each protocol with the same in Basic.
func methodCases(s *session, _ options) (cases []*benchCase) {
	const never = `type == "evicted"`
	callback, global := s.startSubscriber()
	a, events, listed := s.startAPI("", ""), s.startAPI(global, ""), s.startAPI(global, "")
	a.begin(anyone)
	a.api.Expect(1, harness.Begin("owner", threshold), harness.Bind("owner", "taken", "").WithData("a note"))
	listed.play(10, a.subscribe(harness.Basic, "standing-"+anyDigits, never, callback))

	for _, method := range []struct {
		name   string
		server apiServer
		// own names something that belongs to one client of one case.
		script func(p harness.Protocol, own string) []exchange
	}{
		{"Begin and End", a, func(p harness.Protocol, own string) []exchange {
			return a.script(p, harness.Begin(own, threshold), harness.End(own))
		}},
		{"Bind and Release", a, func(p harness.Protocol, own string) []exchange { return a.script(p, bindAndRelease(anyone, own, 1)...) }},
		{"refused Bind", a, func(p harness.Protocol, _ string) []exchange {
			return []exchange{a.result(a.request(p, harness.Bind(anyone, "taken", "")), 0)}
		}},
		{"CheckIn", a, func(p harness.Protocol, _ string) []exchange { return a.script(p, harness.CheckIn(anyone)) }},
		{"Info of a user", a, func(p harness.Protocol, _ string) []exchange {
			return []exchange{a.exchange(a.request(p, harness.Call{Method: "Info", UserID: "owner"}), "a note").partly()}
		}},
		{"Info of a resource", a, func(p harness.Protocol, _ string) []exchange {
			return []exchange{a.exchange(a.request(p, harness.Call{Method: "Info", ResourceID: "taken"}), "a note").partly()}
		}},
		{"Subscribe and Unsubscribe", events, func(p harness.Protocol, own string) []exchange {
			unsubscribe := renamed(a.request(p, harness.Call{Method: "Unsubscribe", UserID: own}), subscriptionNames)
			return []exchange{a.subscribe(p, own, never, callback), a.result(unsubscribe, 1)}
		}},
		{"Subscriptions, 10 of them", listed, func(p harness.Protocol, _ string) []exchange {
			return []exchange{a.exchange(a.request(p, harness.Call{Method: "Subscriptions"}), "standing-0000009").partly()}
		}},
		{"Publish", events, func(p harness.Protocol, _ string) []exchange {
			return []exchange{a.result(renamed(a.request(p, harness.Call{Method: "Publish", UserID: "build=41"}), publicationNames), 1)}
		}},
	} {
		var row []*benchCase
		for _, p := range protocols {
			row = append(row, method.server.load(method.name+", "+p.Name, apiClients, apiClients, method.script(p, newPool()+"-"+anyDigits)...))
		}
		cases = append(cases, against(row[0], row[1:]...)...)
	}
	return cases
}
