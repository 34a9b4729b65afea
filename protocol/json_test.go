package protocol_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/protocol"
)

const jsonInfo = `{"Method":"Info"}`

// jsonBind is ann binding doc, with more members.
func jsonBind(members string) string {
	return `{"Method":"Bind","UserID":"ann","ResourceID":"doc"` + members + `}`
}

func arrayOf(times int, calls ...string) string {
	return "[" + strings.Join(slices.Repeat(calls, times), ",") + "]"
}

func expectBody(t *testing.T, w *httptest.ResponseRecorder, want string) {
	t.Helper()
	if checkHeaders(t, w); w.Body.String() != want {
		t.Errorf("got %d\n%s, want\n%s", w.Code, w.Body, want)
	}
}

func TestOnlyJSONShowsTheCountOfABindingOfSeveralUnits(t *testing.T) {
	plain := rules.BindingRow{User: "ann", Resource: "gpu", Capacity: 4, Data: "note"}
	several := plain
	several.Count = 3
	for contentType, body := range map[string]string{plainType: "Info", soap11Type: envelope("<Info/>"), jsonType: `{"Method":"Info"}`} {
		want := serviceWith(nil, plain).post(contentType, body).Body.String()
		if strings.Contains(want, "Count") {
			t.Errorf("a binding of one unit gave %s", want)
		}
		want = strings.Replace(want, `"note"}`, `"note","Count":3}`, 1)
		if got := serviceWith(nil, several).post(contentType, body).Body.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestJSONCalls(t *testing.T) {
	testGoodCalls(t, []goodCall{
		{"Bind", jsonType, jsonBind(`,"Capacity":-3,"Data":" a\n\"b\" \ud83d\ude00"`), bind(" a\n\"b\" 😀", -3)},
		{"Method last", jsonType, `{"Threshold":9.05e1,"UserID":" ann ","Method":"Begin"}`, begin("ann", 90.5)},
		{"number as a string", jsonType, jsonBind(`,"Capacity":"20"`), bind("", 20)},
		{"null and empty", jsonType, jsonBind(`,"Capacity":null,"Data":"","Wait":null`), bind("")},
		{"escaped name", jsonType, `{"Method":"CheckIn","\u0055serID":"ann"}`, checkIn("ann")},
		{"mark and blank lines", jsonType + "; charset=utf-8", mark + "\r\n" + jsonBind("") + "\n\n", bind("")},
		{"UTF-16", jsonType, littleEndian(mark + jsonBind("")), bind("")},
		{"array of one", jsonType, " [ " + jsonBind("") + " ] ", bind("")},
	})
}

func TestBadJSONCalls(t *testing.T) {
	testBadCalls(t, []badCall{
		{"empty", jsonType, " ", 400, "empty or cut short"},
		{"cut short", jsonType, `[{"Method":"Bind","Data":"` + secret, 400, "cut short"},
		{"not an object", jsonType, `"` + secret + `"`, 400, "a call must be a JSON object"},
		{"no method", jsonType, `{"Method":null}`, 400, "names no method"},
		{"letter case", jsonType, `{"method":"Info"}`, 400, `did you mean "Method"?`},
		{"two methods", jsonType, jsonBind(`,"Method":"Bind"`), 400, "Method is given more than once"},
		{"unknown member", jsonType, jsonBind(`,"data":null`), 400, `did you mean "Data"?`},
		{"repeated member", jsonType, jsonBind(`,"Data":null,"\u0044ata":"a"`), 400, "Data is given more than once"},
		{"many members", jsonType, jsonBind(strings.Repeat(`,"a":1`, 99)), 400, "over 32 members"},
		{"number as a name", jsonType, `{"Method":"End","UserID":1.0}`, 400, "UserID must be a JSON string"},
		{"object as Data", jsonType, jsonBind(`,"Data":{"` + secret + `":1}`), 400, "Data must be a JSON string"},
		{"boolean as a number", jsonType, jsonBind(`,"Capacity":true`), 400, "Capacity must be a JSON integer"},
		{"fraction", jsonType, jsonBind(`,"Capacity":2.5`), 400, "is not a whole number"},
		{"Latin-1", jsonType, jsonBind(",\"Data\":\"\xe9\""), 400, "not valid UTF-8"},
		{"high surrogate", jsonType, jsonBind(`,"Data":"\ud83d` + secret + `"`), 400, "half of a surrogate pair"},
		{"low surrogate", jsonType, jsonBind(`,"Data":"\ude00"`), 400, "half of a surrogate pair"},
		{"final comma", jsonType, jsonBind(","), 400, "syntax error at byte"},
		{"two documents", jsonType, jsonInfo + jsonInfo, 400, "goes on after its end, at byte 17"},
		{"missing argument", jsonType, `{"Method":"End"}`, 400, "End needs UserID"},
		{"as a form", formType, jsonBind(`,"Data":"` + secret + `"`), 400, "JSON as application/json"},
		{"one bad call", jsonType, arrayOf(1, jsonBind(""), `{"Method":"End"}`), 400, "index 1: End needs UserID"},
		{"one with Wait", jsonType, arrayOf(1, jsonInfo, jsonInfo, jsonBind(`,"Wait":1`)), 400, "index 2: a call with Wait"},
		{"nested array", jsonType, "[[]]", 400, "index 0: a call must be a JSON object"},
		{"after an array", jsonType, arrayOf(1, jsonInfo) + "]", 400, "goes on after"},
		{"long array", jsonType, arrayOf(1001, jsonBind("")), 413, "the limit is 1000 calls"},
		{"many readings", jsonType, arrayOf(17, jsonInfo), 400, "index 16: an array holds at most 16"},
	})
}

func TestJSONReplies(t *testing.T) {
	service := newService()
	service.result = arcs.Result{Decision: rules.Decision{Code: rules.Success, Fence: 17, Seat: 2}}
	expectBody(t, service.post(jsonType, jsonBind("")), `{"Success":1,"Fence":17,"Seat":2}`)
	expectBody(t, service.post(jsonType, arrayOf(1, jsonBind(""), `{"Method":"End","UserID":"ann"}`)), `[{"Success":1,"Fence":17,"Seat":2},{"Success":1}]`)
	expectBody(t, service.post(jsonType, "[]"), "[]")
	service.result = arcs.Result{Decision: rules.Decision{Code: rules.WrongToken}}
	expectBody(t, service.post(jsonType, jsonBind("")), `{"Success":-2}`)

	service.report.Bindings = slices.Values([]rules.BindingRow{{User: "ann", Resource: "doc", Capacity: -1, Data: "\x00\t\"é"}})
	const zero = `"0001-01-01T00:00:00.000"`
	expectBody(t, service.post(jsonType, jsonInfo), `{"SystemTimestamp":`+zero+`,"Users":[],"Resources":[{"UserID":"ann","ResourceID":"doc",`+
		`"InitialTimestamp":`+zero+`,"UpdateTimestamp":`+zero+`,"Capacity":-1,"Data":"\u0000\t\"é"}]}`)
}

func TestProblems(t *testing.T) {
	full := &fakeService{result: arcs.Result{Decision: rules.Decision{Err: fmt.Errorf("%w: full", rules.ErrLimit)}}}
	const problem = `{"title":"Insufficient Storage","status":507,"detail":"limit reached: full"}`
	expectBody(t, full.post(jsonType, jsonBind("")), problem)
	expectBody(t, full.post(jsonType, arrayOf(2, jsonBind(""))), arrayOf(2, `{"Error":`+problem+`}`))
	expectBody(t, full.post(jsonType, arrayOf(1, "1")),
		`{"title":"Bad Request","status":400,"detail":"the call at index 0: a call must be a JSON object","index":0}`)

	failing := &fakeService{err: errors.New("down")}
	for _, body := range []string{arrayOf(1, jsonInfo), `{"Method":"Subscriptions"}`} {
		expectBody(t, failing.post(jsonType, body), `{"title":"Service Unavailable","status":503,"detail":"service unavailable: down"}`)
	}
	w := httptest.NewRecorder()
	protocol.Refuse(w, newPost(jsonType, ""), http.StatusForbidden, "no")
	expectBody(t, w, `{"title":"Forbidden","status":403,"detail":"no"}`)
}

func TestArrayIsOneRun(t *testing.T) {
	service := newService()
	service.post(jsonType, arrayOf(500, jsonBind(`,"Data":"a","Token":"t"`), `{"Method":"Info","UserID":"ben"}`))
	if want := (arcs.Command{Application: "Shop", User: "ben", Limits: testLimits}); service.runs != 1 || service.calls != 1000 || service.last != want {
		t.Errorf("%d runs of %d calls, the last %+v", service.runs, service.calls, service.last)
	}
}
