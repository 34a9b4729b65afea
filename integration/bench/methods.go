package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// startSubscriber returns a callback, and the options of the arcs block that allow it.
func (s *session) startSubscriber() (url, global string) {
	subscriber := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	s.Cleanup(subscriber.Close)
	return subscriber.URL, "application default {\ncallbacks " + subscriber.URL + "\ncallback_secret 0123456789abcdef0123456789abcdef\n}"
}

// extension is a call of a method that the harness does not know. Up to three
// arguments, each a name and a value, go in the places of Bind's and are renamed.
func (a apiServer) extension(protocol harness.Protocol, method string, arguments ...string) harness.Request {
	call, renames := harness.Call{Method: method}, []string(nil)
	places, names := []*string{&call.UserID, &call.ResourceID, &call.Capacity}, []string{"UserID", "ResourceID", "Capacity"}
	for i := range len(arguments) / 2 {
		*places[i], renames = arguments[2*i+1], append(renames, names[i], arguments[2*i])
	}
	r := a.request(protocol, call)
	r.Body = strings.NewReplacer(renames...).Replace(r.Body)
	return r
}

func (a apiServer) subscribe(protocol harness.Protocol, id, filter, callback string) exchange {
	return a.result(a.extension(protocol, "Subscribe", "SubscriptionID", id, "Filter", filter, "Callback", callback), 1)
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
			unsubscribe := a.extension(p, "Unsubscribe", "SubscriptionID", own)
			return []exchange{a.subscribe(p, own, never, callback), a.result(unsubscribe, 1)}
		}},
		{"Subscriptions, 10 of them", listed, func(p harness.Protocol, _ string) []exchange {
			return []exchange{a.exchange(a.request(p, harness.Call{Method: "Subscriptions"}), "standing-0000009").partly()}
		}},
		{"Publish", events, func(p harness.Protocol, _ string) []exchange {
			return []exchange{a.result(a.extension(p, "Publish", "Attributes", "build=41"), 1)}
		}},
		{"Ask, Requests and Reply", a, func(p harness.Protocol, own string) []exchange {
			return slices.Concat(a.script(p, harness.Begin(own, threshold)), []exchange{
				a.result(a.extension(p, "Ask", "UserID", own, "ToUserID", own, "Text", "done?"), 0),
				a.exchange(a.extension(p, "Requests", "UserID", own), "done?").partly(),
				// A script cannot know the request's ID, so End removes it.
				a.result(a.extension(p, "Reply", "UserID", own, "RequestID", "1000000000", "Text", "yes"), 0),
			}, a.script(p, harness.End(own)))
		}},
		{"a job, from Submit to Discard", a, func(p harness.Protocol, own string) []exchange {
			return []exchange{
				a.result(a.extension(p, "Submit", "JobID", own, "ChunkCount", "1"), 1),
				a.exchange(a.extension(p, "Claim", "UserID", anyone, "JobID", own), "/0").partly(),
				a.result(a.extension(p, "Save", "UserID", anyone, "ResourceID", own+"/0", "State", "halfway"), 1),
				a.exchange(a.extension(p, "Load", "UserID", anyone, "ResourceID", own+"/0"), "halfway").partly(),
				a.result(a.extension(p, "Finish", "UserID", anyone, "ResourceID", own+"/0", "Outcome", "close"), 1),
				a.exchange(a.extension(p, "Progress", "JobID", own), "closed").partly(),
				a.result(a.extension(p, "Discard", "JobID", own), 1),
			}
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
