package protocol_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func TestExtraArguments(t *testing.T) {
	hash := rules.HashToken("Shop", "ann", secret)
	release := arcs.Command{Op: arcs.Release, User: "ann", Resource: "doc", Fence: 17, Token: hash}
	testGoodCalls(t, []goodCall{
		{"FormPost", formType, "Token=" + secret + "&Fence=17&Method=Release&UserID=ann&ResourceID=doc", release},
		{"JSON", jsonType, `{"Token":"` + secret + `","Fence":17,"Method":"Release","UserID":"ann","ResourceID":"doc"}`, release},
		{"SOAP, among positions", soap11Type, envelope("<Release><Token>" + secret + "</Token><c-gensym3>ann</c-gensym3><Fence>17</Fence><c-gensym5>doc</c-gensym5></Release>"), release},
		{"CheckIn", formType, "Method=CheckIn&UserID=ann&ResourceID=doc&Fence=17", arcs.Command{Op: arcs.CheckIn, User: "ann", Resource: "doc", Fence: 17}},
		{"Info", formType, "Method=Info&UserID=ann&Token=" + secret, arcs.Command{User: "ann", Token: hash}},
	})
	testBadCalls(t, []badCall{
		{"no line in Basic", plainType, "End\nann\n" + secret, 400, "End takes only UserID"},
		{"no position in SOAP", soap11Type, envelope("<End><arg0>ann</arg0><arg1>" + secret + "</arg1></End>"), 500, "End takes only UserID"},
		{"control character", formType, formBind + "&Token=" + secret + "%00", 400, "Token must be UTF-8 without control"},
		{"long Token", formType, formBind + "&Token=" + strings.Repeat(secret, 257), 413, "Token is too large"},
		{"long Wait", formType, formBind + "&Wait=300.1", 400, "from 0 to 300"},
		{"negative Wait", formType, formBind + "&Wait=-1", 400, "from 0 to 300"},
		{"no units", formType, formBind + "&Count=0", 400, "from 1 to 1000"},
		{"half a unit", formType, formBind + "&Count=1.5", 400, "from 1 to 1000"},
		{"too many units", formType, formBind + "&Count=1001", 400, "from 1 to 1000"},
		{"Fence alone", formType, "Method=CheckIn&UserID=ann&Fence=1", 400, "a Fence needs the ResourceID"},
		{"no line for CheckIn's resource", plainType, "CheckIn\nann\ndoc", 400, "CheckIn takes only UserID"},
		{"Fence on Bind", formType, formBind + "&Fence=1", 400, `unknown Bind argument "Fence"`},
		{"Fence of no grant", formType, "Method=Release&UserID=ann&ResourceID=doc&Fence=0", 400, "from 1 up"},
	})
}

func TestExtraHeaders(t *testing.T) {
	for _, c := range []struct{ contentType, body, header, cause string }{
		{plainType, "Bind\nann\ndoc", "Arcs-Wait", ""},
		{soap11Type, soapBind(""), "Arcs-Wait", ""},
		{formType, formBind + "&Wait=1", "Arcs-Wait", "Wait is given more than once"},
		{plainType, "Bind\nann\ndoc", "Arcs-Capacity", `Bind takes no header "Arcs-Capacity"`},
		{plainType, "End\nann", "Arcs-Wait", `End takes no header "Arcs-Wait"`},
		{jsonType, arrayOf(1, jsonBind("")), "Arcs-Token", `an array takes no header "Arcs-Token"`},
	} {
		service, r := newService(), newPost(c.contentType, c.body)
		service.result.Fence = 17
		r.Header.Set(c.header, "1.5")
		w := service.answer(r)
		if c.cause != "" {
			if cause := causeOf(t, w); !strings.Contains(cause, c.cause) || service.calls != 0 {
				t.Errorf("%q: got %q after %d calls", c.body, cause, service.calls)
			}
		} else if service.waited != 1500*time.Millisecond || w.Header().Get("Arcs-Fence") != "17" || w.Header().Get("Arcs-Seat") != "0" {
			t.Errorf("%q: waited %v, and got %v", c.body, service.waited, w.Header())
		}
	}
}

func TestUnitsInReplies(t *testing.T) {
	for _, c := range []struct {
		decision      rules.Decision
		json, headers string
	}{
		{rules.Decision{Code: rules.Success, Fence: 17, Seat: 1, Units: &rules.Units{Seats: []int32{1, 3}}}, `{"Success":1,"Fence":17,"Seat":1,"Seats":[1,3]}`, "[17] [1,3] []"},
		{rules.Decision{Code: rules.Refused, Units: &rules.Units{Capacity: 4}}, `{"Success":0,"Capacity":4}`, "[] [] [4]"},
	} {
		service := newService()
		service.result.Decision = c.decision
		expectBody(t, service.post(jsonType, jsonBind("")), c.json)
		header := service.post(plainType, "Bind\nann\ndoc").Header()
		if got := fmt.Sprint(header["Arcs-Fence"], header["Arcs-Seats"], header["Arcs-Capacity"]); got != c.headers {
			t.Errorf("got the headers %s, want %s", got, c.headers)
		}
	}
}

func TestExtrasInTheURLAreRefused(t *testing.T) {
	for query, wantCalls := range map[string]int{"Token=s3cret": 0, "a=1&Fence=2": 0, "trace=1": 1, "ResourceID=doc": 1} {
		service, r := newService(), newPost(plainType, "Begin\nann")
		r.URL.RawQuery = query
		w := service.answer(r)
		if service.calls != wantCalls || strings.Contains(w.Body.String(), "s3cret") || wantCalls == 0 && w.Code != 400 {
			t.Errorf("%s: got %d %q after %d calls", query, w.Code, w.Body, service.calls)
		}
	}
}

func TestEventCalls(t *testing.T) {
	feed := func(op arcs.Op, r events.Args) arcs.Command { return arcs.Command{Op: op, Feed: &r} }
	published := feed(arcs.Publish, events.Args{Data: `{"a":"é","b":1.5,"c":true}`})
	const object = `{ "a": "\u00e9", "b": 1.5, "c": true }`
	longest := `{"a":"` + strings.Repeat("x", 16<<10-8) + `"}`
	testGoodCalls(t, []goodCall{
		{"Subscribe", plainType, "Subscribe\ns\ntype == 'bound'\n" + hooks + "#\n60",
			feed(arcs.Subscribe, events.Args{ID: "s", Filter: "type == 'bound'", Callback: hooks, Validity: 60})},
		{"no filter", plainType, "Subscribe\ns\n\n" + hooks, feed(arcs.Subscribe, events.Args{ID: "s", Callback: hooks})},
		{"Unsubscribe", formType, "Method=Unsubscribe&SubscriptionID=s", feed(arcs.Unsubscribe, events.Args{ID: "s"})},
		{"object", jsonType, `{"Method":"Publish","Attributes":` + object + `}`, published},
		{"object as text", soap11Type, envelope("<Publish><Attributes>" + object + "</Attributes></Publish>"), published},
		{"pairs", formType, "Publish\na=%C3%A9+x&b=1\np", feed(arcs.Publish, events.Args{ID: "p", Data: `{"a":"é x","b":"1"}`})},
		{"longest", plainType, "Publish\n" + longest, feed(arcs.Publish, events.Args{Data: longest})},
	})
	testBadCalls(t, []badCall{
		{"bad filter", plainType, "Subscribe\ns\ntype == \n" + hooks, 400, "column"},
		{"long filter", plainType, "Subscribe\ns\n" + strings.Repeat("a", 4097) + "\n" + hooks, 413, "Filter is too large"},
		{"foreign callback", plainType, "Subscribe\ns\n\nhttps://other.example/" + secret, 400, "Callback is refused: it is not listed"},
		{"long callback", plainType, "Subscribe\ns\n\n" + hooks + strings.Repeat("a", 2048), 413, "Callback is too large"},
		{"negative validity", plainType, "Subscribe\ns\n\n" + hooks + "\n-1", 400, "Validity"},
		{"argument", formType, "Method=Subscriptions&UserID=ann", 400, "Subscriptions takes none"},
		{"nested", plainType, "Publish\n" + `{"a":["` + secret + `"]}`, 400, `"a" is not a string, a number or a boolean`},
		{"repeated name", jsonType, `{"Method":"Publish","Attributes":{"a":1,"a":2}}`, 400, `"a" is given more than once`},
		{"endless number", plainType, "Publish\n" + `{"a":1e999}`, 400, "out of range"},
		{"array", plainType, "Publish\n[1]", 400, "must be a JSON object"},
		{"plain text", plainType, "Publish\n" + secret, 400, "neither a JSON object nor name=value"},
		{"Latin-1 pair", plainType, "Publish\na=%E9", 400, "bad percent escape"},
		{"too long", plainType, "Publish\n" + strings.Replace(longest, "x", "xx", 1), 413, "the limit is 16384"},
	})
}

func TestSubscriptions(t *testing.T) {
	service := newService()
	service.subscriptions = []events.Subscription{
		{Progress: events.Progress{ID: "config"}, Callback: "caddy:events", Declared: true},
		{Progress: events.Progress{ID: "done"}, Callback: hooks, Expired: true},
		{Progress: events.Progress{ID: "late", Backlog: 2, Error: "down"}, Filter: "true", Callback: hooks + "a?b", Expired: true, ExpiresWall: 1500},
	}
	_, got, _ := strings.Cut(service.post(plainType, "Subscriptions").Body.String(), "\r\n\r\n")
	const want = "config\t\tcaddy:events\t\t0\t\ttrue\r\n" + "late\ttrue\t" + hooks + "a?b\t1970-01-01T00:00:01.500\t2\tdown\tfalse"
	if got != want || service.calls != 1 {
		t.Errorf("got %q after %d syncs, want %q", got, service.calls, want)
	}
}
