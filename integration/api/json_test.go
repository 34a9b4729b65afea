package api

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// startWithCallbacks serves /arcs/MyApp, which may call back to a server that accepts everything.
func startWithCallbacks(t *testing.T) (server *h.Server, callback string) {
	t.Helper()
	callback = "http://" + h.StartBackend(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) + "/hooks"
	secret := "whsec_" + strings.Repeat("abcd", 8)
	applications := fmt.Sprintf("application MyApp {\ncallbacks %s\ncallback_secret %s\n}\napplication Keyed {\napi_key %[2]s\n}", callback, secret)
	return h.Start(t, h.Global(applications)+h.Site("handle_path /arcs/* {\narcs_api\n}")), callback
}

// describedAPI checks calls and replies against the document that the server gives.
type describedAPI struct {
	t      *testing.T
	server *h.Server
	route  *routers.Route
}

func (d describedAPI) input(r h.Request) *openapi3filter.RequestValidationInput {
	request, err := r.HTTP(d.server.URL)
	h.Check(d.t, err)
	options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	return &openapi3filter.RequestValidationInput{Request: request, Route: d.route, Options: options}
}

func (d describedAPI) validateReply(r h.Request, reply h.Reply) error {
	input := d.input(r)
	return openapi3filter.ValidateResponse(d.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: reply.Status, Header: reply.Header,
		Body: io.NopCloser(strings.NewReader(reply.Body)), Options: input.Options,
	})
}

func (d describedAPI) expect(status int, r h.Request, mentions ...string) {
	d.t.Helper()
	reply := d.server.Expect(status, r)
	if status == http.StatusOK {
		h.Check(d.t, openapi3filter.ValidateRequest(d.t.Context(), d.input(r)))
	}
	h.Check(d.t, d.validateReply(r, reply))
	h.ExpectMention(d.t, reply.Body, mentions...)
}

func TestJSONMatchesOpenAPI(t *testing.T) {
	t.Parallel()
	server, callback := startWithCallbacks(t)
	document, err := openapi3.NewLoader().LoadFromData([]byte(server.Expect(http.StatusOK, h.Request{Path: "/arcs/MyApp/OpenAPI.json/"}).Body))
	h.Check(t, err)
	h.Check(t, document.Validate(t.Context()))
	if got := document.Servers[0].URL; got != server.URL+"/arcs/MyApp" {
		t.Errorf("the document's server is %s", got)
	}
	item := document.Paths.Value("/")
	api := describedAPI{t, server, &routers.Route{Spec: document, Path: "/", PathItem: item, Method: http.MethodPost, Operation: item.Post}}
	post := func(body string) h.Request { return h.PostJSON("/arcs/MyApp/", body) }

	for _, step := range [][]string{
		{`{"Method":"Info"}`, `"Users":[],"Resources":[]`},
		{`{"Method":"Begin","UserID":"ann","Threshold":900.5,"Token":"t"}`, `{"Success":1}`},
		{`{"Method":"CheckIn","UserID":"ann"}`, `{"Success":-2}`},
		{`{"Method":"CheckIn","UserID":"ben","Token":null}`, `{"Success":-1}`},
		{`{"Method":"Bind","UserID":"ann","ResourceID":"doc","Capacity":-1,"Data":"a\tb","Wait":1,"Token":"t"}`, `{"Success":1,"Fence":1,"Seat":0}`},
		{`{"Method":"Info","UserID":"ann"}`, `"Threshold":900.5}`, `"Capacity":-1,"Data":"a\tb"}`},
		{`{"Method":"Release","UserID":"ann","ResourceID":"doc","Fence":2,"Token":"t"}`, `{"Success":0}`},
		{`{"Method":"Subscribe","SubscriptionID":"a","Filter":"type == 'ended'","Callback":"` + callback + `","Validity":900}`, `{"Success":1}`},
		{`{"Method":"Subscriptions"}`, `"SubscriptionID":"a"`, `"ExpiryTimestamp":"`},
		{`{"Method":"Publish","Attributes":{"a":"b","c":1.5,"d":true},"PublicationID":"p"}`, `{"Success":1}`},
		{`[{"Method":"Subscribe","SubscriptionID":"b","Callback":"` + callback + `"},{"Method":"Subscriptions"},{"Method":"Unsubscribe","SubscriptionID":"b"}]`,
			`[{"Success":1},{"SystemTimestamp"`, `"SubscriptionID":"b"`, `]},{"Success":1}]`},
		{`[{"Method":"Info"},{"Method":"End","UserID":"ann","Token":"t"},{"Method":"Info"},{"Method":"Begin","UserID":"ben"}]`,
			`"Data":"a\tb"}]},{"Success":1},`, `"Users":[],"Resources":[]},{"Success":1}]`},
		{`[]`, `[]`},
	} {
		api.expect(http.StatusOK, post(step[0]), step[1:]...)
	}

	api.expect(http.StatusBadRequest, post(`[{"Method":"End","UserID":"ben"},{"Method":"Nope"}]`), `"index":1`)
	api.expect(http.StatusBadRequest, post(`{"Method":"Subscribe","SubscriptionID":"c","Callback":"`+callback+`/../other"}`), "`callbacks`")
	api.expect(http.StatusUnauthorized, h.PostJSON("/arcs/Keyed", "[]"), "api_key")
	api.expect(http.StatusForbidden, post("[]").With("Origin", server.URL), "Origin")
	api.expect(http.StatusNotFound, h.PostJSON("/arcs/Other", "[]"))
	api.expect(http.StatusMethodNotAllowed, h.PostJSON("/arcs/MyApp/events", "[]"))
	api.expect(http.StatusRequestEntityTooLarge, post(`{"Method":"End","UserID":"`+strings.Repeat("u", 1025)+`"}`))
	api.expect(http.StatusUnsupportedMediaType, post("[]").With("Content-Encoding", "gzip"))

	// Ten full arrays bring ben, whom the refused array did not end, to the most that one user may bind.
	bind := func(n int) string { return fmt.Sprintf(`{"Method":"Bind","UserID":"ben","ResourceID":"r%d"}`, n) }
	for batch := range 10 {
		calls := make([]string, 1000)
		for i := range calls {
			calls[i] = bind(batch*len(calls) + i)
		}
		if got := strings.Count(server.Send(post("["+strings.Join(calls, ",")+"]")).Body, `"Success":1,`); got != len(calls) {
			t.Fatalf("%d of an array's calls were granted", got)
		}
	}
	api.expect(http.StatusInsufficientStorage, post(bind(-1)), "limit reached")
	api.expect(http.StatusOK, post("["+bind(-1)+","+bind(0)+"]"), `[{"Error":{`, `"status":507`, `}},{"Success":1,"Fence":2,`)

	for _, wrong := range []string{`{}`, `{"Success":"1"}`, `[{"Success":1,"fence":1}]`} {
		if api.validateReply(post("[]"), h.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: wrong}) == nil {
			t.Errorf("the document allows the reply %s", wrong)
		}
	}
}

func TestPagesOfAnApplication(t *testing.T) {
	t.Parallel()
	server, _ := startWithCallbacks(t)
	server.Expect(http.StatusUnauthorized, h.Request{Path: "/arcs/Keyed/events"})
	server.Expect(http.StatusUnauthorized, h.Request{Path: "/arcs/Keyed/openapi.json"})
	server.Expect(http.StatusNotFound, h.Request{Path: "/arcs/MyApp/other"})

	response, err := (&http.Client{Timeout: h.Patience}).Get(server.URL + "/arcs/MyApp/events")
	h.Check(t, err)
	defer response.Body.Close()
	server.Expect(http.StatusOK, h.PostJSON("/arcs/MyApp", `{"Method":"Publish","Attributes":{"build": 41}}`))
	for lines := bufio.NewScanner(response.Body); !strings.Contains(lines.Text(), `{"build":41}`); {
		if !lines.Scan() {
			t.Fatalf("the stream ended without the event: %v", lines.Err())
		}
	}
}

func TestZeepCallsTheExtensions(t *testing.T) {
	t.Parallel()
	python := driverKinds[".py"]
	if h.Command(t, python.interpreter, python.probe...).Run() != nil {
		h.Missing(t, "a SOAP client", "apt-get install "+python.packages)
	}
	server, callback := startWithCallbacks(t)
	script := filepath.Join(h.Root(t), "integration", "testdata", "zeep_extensions.py")
	if output, err := server.Command(python.interpreter, script, server.URL+"/arcs/MyApp", callback).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
