package protocol_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/protocol"
)

func TestServiceFailures(t *testing.T) {
	failing := &fakeService{err: errors.New("disk\nfull")}
	full := &fakeService{result: arcs.Result{Decision: rules.Decision{Err: fmt.Errorf("%w: too many bindings", rules.ErrLimit)}}}
	const unavailable, limit = "service unavailable: disk full", "limit reached: too many bindings"
	for _, c := range []struct {
		service           *fakeService
		contentType, body string
		status            int
		cause, retryAfter string
	}{
		{failing, plainType, "End\nann", 503, unavailable, "1"},
		{failing, formType, "Method=Info", 503, unavailable, "1"},
		{failing, soap11Type, soapBind(""), 500, unavailable, "1"},
		{full, formType, formBind, 507, limit, ""},
		{full, soap11Type, soapBind(""), 500, limit, ""},
	} {
		w := c.service.post(c.contentType, c.body)
		if cause := causeOf(t, w); w.Code != c.status || cause != c.cause || w.Header().Get("Retry-After") != c.retryAfter {
			t.Errorf("%s: got %d %q %v", c.body, w.Code, cause, w.Header())
		}
	}
}

func TestFaultCodes(t *testing.T) {
	service := &fakeService{err: errors.New("down")}
	for _, c := range []struct{ contentType, body, namespace, code11, code12 string }{
		{soap12Type, envelope("<Nope/>"), soap11Namespace, "soap:Client", ""},
		{soap11Type, envelope("<Info/>"), soap11Namespace, "soap:Server", ""},
		{soap11Type, envelopeIn(soap12Namespace, "<Nope/>"), soap12Namespace, "", "soap:Sender"},
		{soap12Type, envelopeIn(soap12Namespace, "<Info/>"), soap12Namespace, "", "soap:Receiver"},
		{soap11Type, "<", soap11Namespace, "soap:Client", ""},
		{soap12Type, "<", soap12Namespace, "", "soap:Sender"},
	} {
		w := service.post(c.contentType, c.body)
		if f := parseXML[fault](t, w); w.Code != 500 || f.XMLName.Space != c.namespace || f.Code11 != c.code11 || f.Code12 != c.code12 {
			t.Errorf("%s: got %d %s", c.body, w.Code, w.Body)
		}
	}
}

func TestRefuseKeepsItsStatus(t *testing.T) {
	for contentType, wantType := range map[string]string{"": plainType, "image/png": plainType, soap11Type: soap11Type, soap12Type: soap12Type} {
		for _, status := range []int{401, 403, 404, 503} {
			w := httptest.NewRecorder()
			w.Header().Set("WWW-Authenticate", "Basic")
			protocol.Refuse(w, newPost(contentType, ""), status, "set <api_key>")
			h := w.Header()
			if causeOf(t, w) != "set <api_key>" || w.Code != status || !strings.HasPrefix(h.Get("Content-Type"), wantType) ||
				h.Get("WWW-Authenticate") != "Basic" || (h.Get("Retry-After") != "") != (status == 503) {
				t.Errorf("%q, %d: got %d %v %s", contentType, status, w.Code, h, w.Body)
			}
		}
	}
}

func TestAnyCauseBecomesOneShortLine(t *testing.T) {
	for cause, want := range map[string]string{
		"":                        "error:",
		"-1":                      "error: -1",
		"\n1":                     "error: 1",
		"a\r\nb\u2028c\xFF":       "a b c?",
		strings.Repeat("x", 9000): strings.Repeat("x", 512) + "...",
	} {
		w := httptest.NewRecorder()
		protocol.Refuse(w, newPost(plainType, ""), http.StatusForbidden, cause)
		if got := causeOf(t, w); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestVerbs(t *testing.T) {
	for _, c := range []struct {
		verb, target string
		status       int
		allow        string
	}{
		{"GET", "/Shop?wsdl", 200, ""},
		{"GET", "/Shop?a=b&WSDL=", 200, ""},
		{"HEAD", "/Shop?wsdl", 200, ""},
		{"PUT", "/Shop?wsdl", 405, "GET, HEAD, POST"},
		{"GET", "/Shop?Method=End&UserID=ann", 405, "POST"},
		{"DELETE", "/Shop", 405, "POST"},
	} {
		service := newService()
		w := service.answer(httptest.NewRequest(c.verb, c.target, strings.NewReader("End\nann")))
		if w.Code != c.status || w.Header().Get("Allow") != c.allow || service.calls != 0 {
			t.Errorf("%s %s: got %d %v after %d calls", c.verb, c.target, w.Code, w.Header(), service.calls)
		}
	}
	checkReply(t, newService().answer(httptest.NewRequest("POST", "/Shop?wsdl", strings.NewReader("End\nann"))), plainType, "1")
}

func TestBodies(t *testing.T) {
	const call = "End\nann"
	padded := func(size int) io.Reader { return strings.NewReader(call + strings.Repeat("\n", size-len(call))) }
	for _, c := range []struct {
		name, coding string
		body         io.Reader
		status       int
	}{
		{"at the limit", "", padded(1 << 20), 200},
		{"over the limit, of unknown length", "", io.MultiReader(padded(1<<20 + 1)), 413},
		{"cut short", "", io.MultiReader(strings.NewReader(call), iotest.ErrReader(io.ErrUnexpectedEOF)), 400},
		{"compressed", "gzip", strings.NewReader(call), 415},
		{"not compressed", "identity", strings.NewReader(call), 200},
	} {
		service := newService()
		r := httptest.NewRequest(http.MethodPost, "/Shop", c.body)
		r.Header.Set("Content-Encoding", c.coding)
		if w := service.answer(r); w.Code != c.status || (service.calls == 1) != (c.status == 200) {
			t.Errorf("%s: got %d %s after %d calls", c.name, w.Code, w.Body, service.calls)
		}
	}
}
