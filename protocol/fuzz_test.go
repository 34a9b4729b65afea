package protocol_test

import (
	"encoding/json"
	"encoding/xml"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddy-arcs/caddy-arcs/arcs"
)

// FuzzServe checks that any request gives either one sound command or a clean error.
func FuzzServe(f *testing.F) {
	f.Add(plainType, "Begin\nann\n1e-400")
	f.Add(plainType+"; charset=gb18030", "Bind\rann\rdoc\r2.0\rnote")
	f.Add("", littleEndian(mark+"Info\n\ndoc"))
	f.Add(formType, formBind+"&Data=%C3%A9&_charset_=utf-8")
	f.Add(multipartType, parts(multipartBind))
	f.Add(soap11Type, declaring("latin1", soapCheckIn("&#xD83D;&#xDE00;<![CDATA[a]]>")))
	f.Add(soap12Type, soapBind(`<arg2 href="#a"/>`, `<r id="a" i:type="base64">Mg==</r>`))
	f.Fuzz(func(t *testing.T, contentType, body string) {
		service := newService()
		w := service.post(contentType, body)
		if w.Code != http.StatusOK {
			if cause := causeOf(t, w); service.calls != 0 || !utf8.ValidString(cause) {
				t.Fatalf("%d calls and the error %q", service.calls, cause)
			}
			return
		}
		if w.Header().Get("Content-Type") == jsonType {
			return // FuzzJSON knows arrays.
		}
		if strings.Contains(w.Header().Get("Content-Type"), "xml") {
			parseXML[fault](t, w)
		}
		c := service.last
		needsUser, needsResource := c.Op != 0 && c.Feed == nil || c.User != "", c.Op == arcs.Bind || c.Op == arcs.Release || c.Resource != ""
		if service.calls != 1 ||
			needsUser && arcs.CheckIdentifier(c.User) != nil || needsResource && arcs.CheckIdentifier(c.Resource) != nil ||
			math.Signbit(c.Threshold) || math.IsNaN(c.Threshold) || math.IsInf(c.Threshold, 0) ||
			!utf8.ValidString(c.Data) || len(c.Data) > arcs.MaxDataBytes || c.Given.Has(arcs.GivenData) != (c.Data != "") {
			t.Fatalf("%d calls, the last %#v", service.calls, c)
		}
	})
}

// FuzzJSON checks that a body gives either a clean error and no call, or valid
// JSON and the calls that another decoder finds in it.
func FuzzJSON(f *testing.F) {
	f.Add(jsonBind(`,"Capacity":"2","Data":"\ud83d\ude00\n","Token":null`))
	f.Add(mark + arrayOf(2, jsonInfo, `{"Method":"Subscriptions"}`, jsonBind("")))
	f.Add(`{"Attributes":{"a":1e3,"b":true},"Method":"Publish"}`)
	f.Add(`[{"Method":"End","UserID":"\ud83d"},]`)
	f.Fuzz(func(t *testing.T, body string) {
		service := newService()
		w := service.post(jsonType, body)
		if w.Code != http.StatusOK {
			if cause := causeOf(t, w); service.calls != 0 {
				t.Fatalf("%d calls and the error %q", service.calls, cause)
			}
			return
		}
		if !json.Valid(w.Body.Bytes()) || service.last.Op == arcs.Publish && !json.Valid([]byte(service.last.Feed.Data)) {
			t.Fatalf("the reply %s to %+v", w.Body, service.last.Feed)
		}
		if !utf8.ValidString(body) {
			return // It is UTF-16.
		}
		if body = strings.TrimSpace(strings.TrimPrefix(body, mark)); body[0] != '[' {
			body = "[" + body + "]"
		}
		var calls []struct{ Method, UserID, Data string }
		if err := json.Unmarshal([]byte(body), &calls); err != nil || len(calls) != service.calls {
			t.Fatalf("%d calls, want %d (error: %v)", service.calls, len(calls), err)
		}
		if n := len(calls) - 1; n >= 0 && calls[n].Method != "Subscriptions" &&
			(service.last.User != strings.TrimSpace(calls[n].UserID) || service.last.Data != calls[n].Data) {
			t.Fatalf("got %+v, want %+v", service.last, calls[n])
		}
	})
}

// FuzzProtocolsAgree checks that one Bind means the same however it is sent.
func FuzzProtocolsAgree(f *testing.F) {
	f.Add("ann", "20", "note")
	f.Add(" é&=+% ", "-1.0", " <a>\t\r\n;\uFFFD ")
	f.Add("a\tb", "2.5", "")
	f.Fuzz(func(t *testing.T, user, capacity, data string) {
		all := user + " " + capacity + " " + data
		if strings.Count(escapeXML(t, all), "\uFFFD") != strings.Count(all, "\uFFFD") {
			t.Skip("XML cannot carry this text")
		}
		viaForm, viaSOAP, viaBasic := newService(), newService(), newService()
		viaForm.post(formType, url.Values{"Method": {"Bind"}, "UserID": {user}, "ResourceID": {"doc"}, "Capacity": {capacity}, "Data": {data}}.Encode())
		viaSOAP.post(soap11Type, envelope("<Bind><UserID>"+escapeXML(t, user)+"</UserID><ResourceID>doc</ResourceID><Capacity>"+
			escapeXML(t, capacity)+"</Capacity><Data>"+escapeXML(t, data)+"</Data></Bind>"))
		if viaSOAP.last != viaForm.last {
			t.Errorf("SOAP gave %#v, and FormPost %#v", viaSOAP.last, viaForm.last)
		}
		if strings.ContainsAny(user+capacity, "\r\n") || strings.TrimRight(data, "\r\n") != data {
			return
		}
		viaBasic.post(formType, strings.Join([]string{"Bind", user, "doc", capacity, data}, "\r\n"))
		if viaBasic.last != viaForm.last {
			t.Errorf("Basic gave %#v, and FormPost %#v", viaBasic.last, viaForm.last)
		}
	})
}

func escapeXML(t *testing.T, text string) string {
	t.Helper()
	var escaped strings.Builder
	if err := xml.EscapeText(&escaped, []byte(text)); err != nil {
		t.Fatal(err)
	}
	return escaped.String()
}
