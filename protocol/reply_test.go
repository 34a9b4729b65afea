package protocol_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

func replyIn(namespace, body string) string {
	return `<?xml version="1.0" encoding="UTF-8"?><soap:Envelope xmlns:soap="` + namespace + `"><soap:Body>` + body + `</soap:Body></soap:Envelope>`
}

func checkReply(t *testing.T, w *httptest.ResponseRecorder, contentType, body string) {
	t.Helper()
	checkHeaders(t, w)
	if got := w.Header().Get("Content-Type"); w.Code != http.StatusOK || !strings.HasPrefix(got, contentType+";") || w.Body.String() != body {
		t.Errorf("got %d %s\n%q, want 200 %s\n%q", w.Code, got, w.Body, contentType, body)
	}
}

func TestResultCodes(t *testing.T) {
	for code, want := range map[rules.Code]string{rules.Success: "1", rules.Refused: "0", rules.NoSuchUser: "-1"} {
		service := newService()
		service.result.Code = code
		checkReply(t, service.post(plainType, "Bind\nann\ndoc"), plainType, want)
		checkReply(t, service.post(formType, formBind), plainType, want)
		checkReply(t, service.post(multipartType, parts(multipartBind)), plainType, want)
		checkReply(t, service.post(soap11Type, soapBind("")), soap11Type,
			replyIn(soap11Namespace, "<BindResponse><Success>"+want+"</Success></BindResponse>"))
	}
}

func TestReplyTakesTheNamespaceOfTheMethod(t *testing.T) {
	const arguments, success = "<UserID>ann</UserID>", "<Success>1</Success>"
	for call, want := range map[string]string{
		`<End>` + arguments + `</End>`:                                 `<EndResponse>` + success + `</EndResponse>`,
		`<End xmlns="">` + arguments + `</End>`:                        `<EndResponse>` + success + `</EndResponse>`,
		`<End xmlns="urn:arcs">` + arguments + `</End>`:                `<m:EndResponse xmlns:m="urn:arcs">` + success + `</m:EndResponse>`,
		`<soap:End xmlns:soap="urn:mine">` + arguments + `</soap:End>`: `<m:EndResponse xmlns:m="urn:mine">` + success + `</m:EndResponse>`,
		`<End xmlns='a"&amp;&lt;'>` + arguments + `</End>`:             `<m:EndResponse xmlns:m="a&#34;&amp;&lt;">` + success + `</m:EndResponse>`,
	} {
		checkReply(t, newService().post(soap11Type, envelope(call)), soap11Type, replyIn(soap11Namespace, want))
	}
}

func TestReplyTakesTheVersionOfTheEnvelope(t *testing.T) {
	const call, want = "<End><UserID>ann</UserID></End>", "<EndResponse><Success>1</Success></EndResponse>"
	for _, label := range []string{soap11Type, soap12Type} {
		checkReply(t, newService().post(label, envelope(call)), soap11Type, replyIn(soap11Namespace, want))
		checkReply(t, newService().post(label, envelopeIn(soap12Namespace, call)), soap12Type, replyIn(soap12Namespace, want))
		checkReply(t, newService().post(label, "<Envelope><Body>"+call+"</Body></Envelope>"), soap11Type, replyIn(soap11Namespace, want))
	}
}

// at is a time in another zone that reads stamp(second) in UTC.
func at(second int) time.Time {
	return time.Date(2031, 5, 6, 9, 8, second, 120_999_999, time.FixedZone("", 2*60*60))
}

func stamp(second int) string { return fmt.Sprintf("2031-05-06T07:08:%02d.120", second) }

func serviceWith(users []rules.UserRow, bindings ...rules.BindingRow) *fakeService {
	return &fakeService{report: rules.Report{Time: at(9), Users: slices.Values(users), Bindings: slices.Values(bindings)}}
}

func TestTextInfo(t *testing.T) {
	checkReply(t, serviceWith(nil).post(plainType, "Info"), plainType, stamp(9)+"\r\n\r\n\r\n\r\n")

	service := serviceWith(
		[]rules.UserRow{{User: "ann", Initial: at(1), Activity: at(2), Threshold: 90.5}, {User: "bob", Initial: at(3), Activity: at(4)}},
		rules.BindingRow{User: "ann", Resource: "doc", Initial: at(5), Update: at(6), Capacity: -2, Data: "a\tb\r\nc\rd\n\n<é>"},
		rules.BindingRow{User: "bob", Resource: "pen", Initial: at(7), Update: at(8), Capacity: 1},
	)
	want := stamp(9) + "\r\n\r\n" +
		"ann\t" + stamp(1) + "\t" + stamp(2) + "\t90.5\r\n" +
		"bob\t" + stamp(3) + "\t" + stamp(4) + "\t0\r\n\r\n" +
		"ann\tdoc\t" + stamp(5) + "\t" + stamp(6) + "\t-2\ta b c d  <é>\r\n" +
		"bob\tpen\t" + stamp(7) + "\t" + stamp(8) + "\t1\t"
	checkReply(t, service.post(plainType, "Info"), plainType, want)
	checkReply(t, service.post(formType, "Method=Info"), plainType, want)
}

func TestInfoShowsThresholdWithoutAnExponent(t *testing.T) {
	for threshold, want := range map[float64]string{600: "600", 0.1: "0.1", 1e-7: "0.0000001", 1e21: "1000000000000000000000"} {
		body := serviceWith([]rules.UserRow{{Threshold: threshold}}).post(plainType, "Info").Body.String()
		if !strings.HasSuffix(body, "\t"+want+"\r\n\r\n") {
			t.Errorf("%q does not show %s", body, want)
		}
	}
}

func TestSOAPInfo(t *testing.T) {
	wrap := func(users, resources string) string {
		return replyIn(soap11Namespace, "<InfoResponse><SystemTimestamp>"+stamp(9)+"</SystemTimestamp><Users>"+users+
			"</Users><Resources>"+resources+"</Resources></InfoResponse>")
	}
	checkReply(t, serviceWith(nil).post(soap11Type, envelope("<Info/>")), soap11Type, wrap("", ""))

	service := serviceWith(
		[]rules.UserRow{{User: "a&n", Initial: at(1), Activity: at(2), Threshold: 600}},
		rules.BindingRow{User: "a&n", Resource: "<doc>", Initial: at(3), Update: at(4), Capacity: -2},
	)
	checkReply(t, service.post(soap11Type, envelope("<Info/>")), soap11Type, wrap(
		"<User><UserID>a&amp;n</UserID><InitialTimestamp>"+stamp(1)+"</InitialTimestamp><ActivityTimestamp>"+stamp(2)+
			"</ActivityTimestamp><Threshold>600</Threshold></User>",
		"<Resource><UserID>a&amp;n</UserID><ResourceID>&lt;doc&gt;</ResourceID><InitialTimestamp>"+stamp(3)+
			"</InitialTimestamp><UpdateTimestamp>"+stamp(4)+"</UpdateTimestamp><Capacity>-2</Capacity><Data></Data></Resource>"))
}

func TestSOAPInfoCarriesData(t *testing.T) {
	type info struct {
		Data string `xml:"Body>InfoResponse>Resources>Resource>Data"`
	}
	const awkward = " \t\r\n\r]]><&😀 "
	for data, want := range map[string]string{
		awkward:             awkward,
		"a\x00b\x1Bc\uFFFF": "a\uFFFDb\uFFFDc\uFFFD",
	} {
		w := serviceWith(nil, rules.BindingRow{Data: data}).post(soap11Type, envelope("<Info/>"))
		if got := parseXML[info](t, w).Data; got != want {
			t.Errorf("Data %q came back as %q, want %q", data, got, want)
		}
	}
}

// goneClient takes a little of a reply and then fails.
type goneClient struct{ *httptest.ResponseRecorder }

func (g goneClient) Write(p []byte) (int, error) {
	if g.Body.Len() > 0 {
		return 0, errors.New("connection reset")
	}
	return g.ResponseRecorder.Write(p)
}

func (g goneClient) WriteString(s string) (int, error) { return g.Write([]byte(s)) }

func TestInfoStreamsAndStopsWhenTheClientIsGone(t *testing.T) {
	for contentType, body := range map[string]string{plainType: "Info", soap11Type: envelope("<Info/>")} {
		rows := 0
		service := newService()
		service.report.Users = func(yield func(rules.UserRow) bool) {
			for rows < 1_000_000 && yield(rules.UserRow{User: "ann"}) {
				rows++
			}
		}
		service.report.Bindings = func(func(rules.BindingRow) bool) { t.Error("the second table was read") }
		client := goneClient{httptest.NewRecorder()}
		service.serve(client, newPost(contentType, body))
		if client.Body.Len() == 0 || rows > 10_000 {
			t.Errorf("%s: read %d rows to send %d bytes", contentType, rows, client.Body.Len())
		}
		checkReply(t, service.post(plainType, "End\nann"), plainType, "1")
	}
}
