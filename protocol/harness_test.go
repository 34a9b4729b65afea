package protocol_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
	"github.com/caddy-arcs/caddy-arcs/protocol"
)

const (
	plainType     = "text/plain"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data; boundary=cut"
	soap11Type    = "text/xml"
	soap12Type    = "application/soap+xml"
	jsonType      = "application/json"
	problemType   = "application/problem+json"

	hooks = "https://hooks.example/"

	soap11Namespace = "http://schemas.xmlsoap.org/soap/envelope/"
	soap12Namespace = "http://www.w3.org/2003/05/soap-envelope"

	// secret is the Data of bad calls, which no error may show.
	secret = "hush"
)

var testLimits = rules.Limits{Users: 7}

// fakeService remembers the last call, and Info as a command with no Op.
type fakeService struct {
	calls  int
	last   arcs.Command
	result arcs.Result
	report rules.Report
	err    error

	runs          int
	waited        time.Duration
	subscriptions []events.Subscription
	query         *work.Query
	progress      *work.Progress
}

func newService() *fakeService {
	return &fakeService{
		result: arcs.Result{Decision: rules.Decision{Code: rules.Success}},
		report: rules.Report{Users: slices.Values([]rules.UserRow{}), Bindings: slices.Values([]rules.BindingRow{})},
	}
}

func (s *fakeService) Do(_ context.Context, command arcs.Command) (arcs.Result, error) {
	s.calls++
	s.last = command
	return s.result, s.err
}

func (s *fakeService) Run(_ context.Context, calls []arcs.Call) ([]arcs.Answer, error) {
	s.runs++
	answers := make([]arcs.Answer, len(calls))
	for i := range calls {
		s.calls++
		s.last, answers[i] = calls[i].Command, arcs.Answer{Result: s.result, Report: s.report, Progress: s.progress}
		s.query = calls[i].Progress
	}
	return answers, s.err
}

func (s *fakeService) Wait(ctx context.Context, command arcs.Command, longest time.Duration) (arcs.Result, error) {
	s.waited = longest
	return s.Do(ctx, command)
}

func (*fakeService) Rows([]arcs.Call) (copied, frozen int) { return 0, 0 }

func (s *fakeService) Subscriptions(string) ([]events.Subscription, error) {
	s.calls++
	return s.subscriptions, s.err
}

func (s *fakeService) Callback(url string) (string, error) {
	if !strings.HasPrefix(url, hooks) {
		return "", errors.New("it is not listed")
	}
	return strings.TrimRightFunc(url, func(r rune) bool { return r == '#' || unicode.IsSpace(r) }), nil
}

func waiting(_ http.ResponseWriter, r *http.Request) (context.Context, func()) {
	return r.Context(), func() {}
}

func (s *fakeService) serve(w http.ResponseWriter, r *http.Request) {
	endpoint := protocol.Endpoint{Service: s, Application: "Shop", Limits: testLimits, Callbacks: s, Waiting: waiting}
	endpoint.Serve(w, r, func() string { return `https://example.com/Shop?a&b="<c>"` })
}

func (s *fakeService) answer(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.serve(w, r)
	return w
}

func (s *fakeService) post(contentType, body string) *httptest.ResponseRecorder {
	return s.answer(newPost(contentType, body))
}

func newPost(contentType, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/Shop", strings.NewReader(body))
	if contentType != "" {
		r.Header.Set("Content-Type", contentType)
	}
	return r
}

func checkIn(user string) arcs.Command { return arcs.Command{Op: arcs.CheckIn, User: user} }

func begin(user string, threshold float64) arcs.Command {
	return arcs.Command{Op: arcs.Begin, User: user, Terms: rules.Terms{Threshold: threshold}, Given: rules.GivenThreshold}
}

// bind is ann binding doc, with Data unless it is empty and a Capacity if one is passed.
func bind(data string, capacity ...int32) arcs.Command {
	command := arcs.Command{Op: arcs.Bind, User: "ann", Resource: "doc", Data: data}
	if data != "" {
		command.Given |= rules.GivenData
	}
	if len(capacity) > 0 {
		command.Capacity = capacity[0]
		command.Given |= rules.GivenCapacity
	}
	return command
}

type goodCall struct {
	name, contentType, body string
	want                    arcs.Command
}

func testGoodCalls(t *testing.T, calls []goodCall) {
	t.Helper()
	for _, c := range calls {
		t.Run(c.name, func(t *testing.T) {
			service := newService()
			if w := service.post(c.contentType, c.body); w.Code != http.StatusOK {
				t.Fatalf("status %d: %s", w.Code, w.Body)
			}
			c.want.Application, c.want.Limits = "Shop", testLimits
			if service.calls != 1 || !reflect.DeepEqual(service.last, c.want) {
				t.Errorf("%d calls, the last\n%#v, want\n%#v", service.calls, service.last, c.want)
			}
		})
	}
}

type badCall struct {
	name, contentType, body string
	status                  int
	cause                   string
}

func testBadCalls(t *testing.T, calls []badCall) {
	t.Helper()
	for _, c := range calls {
		t.Run(c.name, func(t *testing.T) {
			service := newService()
			w := service.post(c.contentType, c.body)
			cause := causeOf(t, w)
			if w.Code != c.status || !strings.Contains(cause, c.cause) {
				t.Errorf("got %d %q, want %d with %q", w.Code, cause, c.status, c.cause)
			}
			if strings.Contains(cause, secret) {
				t.Errorf("the error shows Data: %q", cause)
			}
			if service.calls != 0 {
				t.Errorf("a bad call reached the service: %+v", service.last)
			}
		})
	}
}

// fault is a SOAP fault of either version.
type fault struct {
	XMLName  xml.Name
	Code11   string `xml:"Body>Fault>faultcode"`
	Reason11 string `xml:"Body>Fault>faultstring"`
	Code12   string `xml:"Body>Fault>Code>Value"`
	Reason12 string `xml:"Body>Fault>Reason>Text"`
}

func parseXML[Document any](t *testing.T, w *httptest.ResponseRecorder) (document Document) {
	t.Helper()
	if err := xml.Unmarshal(w.Body.Bytes(), &document); err != nil {
		t.Fatalf("%v in %s", err, w.Body)
	}
	return document
}

// causeOf gives the line of an error reply, and checks what holds for every one.
func causeOf(t *testing.T, w *httptest.ResponseRecorder) string {
	t.Helper()
	checkHeaders(t, w)
	cause := w.Body.String()
	if strings.Contains(w.Header().Get("Content-Type"), "xml") {
		f := parseXML[fault](t, w)
		cause = f.Reason11 + f.Reason12
	}
	if w.Header().Get("Content-Type") == problemType {
		var problem struct {
			Status int
			Detail string
		}
		if err := json.Unmarshal(w.Body.Bytes(), &problem); err != nil || problem.Status != w.Code {
			t.Errorf("status %d with the problem %s: %v", w.Code, w.Body, err)
		}
		cause = problem.Detail
	}
	if cause == "" || len(cause) > 600 || strings.ContainsAny(cause, "\r\n") || strings.ContainsAny(cause[:1], " +-0123456789") {
		t.Errorf("%q is not one short line that starts with a word", cause)
	}
	return cause
}

func checkHeaders(t *testing.T, w *httptest.ResponseRecorder) {
	t.Helper()
	h := w.Header()
	if h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Cache-Control") != "no-store" || !strings.HasSuffix(h.Get("Content-Type"), "; charset=utf-8") && !strings.HasSuffix(h.Get("Content-Type"), "json") {
		t.Errorf("headers %v lack nosniff, no-store or a charset", h)
	}
}

func envelopeIn(namespace, body string) string {
	return `<e:Envelope xmlns:e="` + namespace + `" xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><e:Body>` + body + `</e:Body></e:Envelope>`
}

func envelope(body string) string { return envelopeIn(soap11Namespace, body) }

func soapCheckIn(user string) string {
	return envelope("<CheckIn><UserID>" + user + "</UserID></CheckIn>")
}

// soapBind is ann binding doc, with more arguments and then more of the Body.
func soapBind(arguments string, after ...string) string {
	return envelope("<Bind><UserID>ann</UserID><ResourceID>doc</ResourceID>" + arguments + "</Bind>" + strings.Join(after, ""))
}

func part(name, value string, headers ...string) string {
	lines := append([]string{"--cut", `Content-Disposition: form-data; name="` + name + `"`}, headers...)
	return strings.Join(lines, "\r\n") + "\r\n\r\n" + value + "\r\n"
}

func parts(each ...string) string { return strings.Join(each, "") + "--cut--\r\n" }

func inUTF16(order binary.AppendByteOrder, text string) string {
	var raw []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		raw = order.AppendUint16(raw, unit)
	}
	return string(raw)
}

func littleEndian(text string) string { return inUTF16(binary.LittleEndian, text) }
func bigEndian(text string) string    { return inUTF16(binary.BigEndian, text) }
