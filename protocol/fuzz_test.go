package protocol_test

import (
	"encoding/json"
	"encoding/xml"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// seedCalls are sound in every protocol, and have their arguments in Basic's order.
var seedCalls = []string{
	"Begin|UserID=ann|Threshold=1e-400",
	"Bind|UserID=ann|ResourceID=doc|Capacity=2.0|Data= é\n😀",
	"Ask|UserID=ann|ToUserID=ben|Text= may I? |Wait=1.5",
	"Requests|UserID=ben|Wait=0",
	"Reply|UserID=ben|RequestID=7|Text=yes\r\n<soon>",
	"Save|UserID=ann|ResourceID=doc|State=a\tb & c|Savepoint=draft",
	"Load|UserID=ann|ResourceID=doc|Savepoint=draft",
	"Finish|UserID=ann|ResourceID=doc|Outcome=reset|Savepoint=draft",
	`Finish|UserID=ann|ResourceID=j/0|Outcome=fail|Savepoint=|Outputs={"a":1e3,"b":true,"c":"\u00e9"}|Error=no disk|Code=-28`,
	"Finish|UserID=ann|ResourceID=j/0|Outcome=close|Savepoint=|Outputs=sum=%C3%A9&n=2",
	`Submit|JobID=j|ChunkCount=3|Experiment=x|Chunks=[{"Location":"a","Size":1e3,"StartTime":1.5,"EndTime":"noon","Source":null},{}]|Requires=sum, n|Attempts=2|Callback=` + hooks,
	`Submit|JobID=j|ChunkCount=1|Experiment=|Chunks=[]|Requires=["a,b"," c"]`,
	"Claim|UserID=ann|JobID=j|Wait=300",
	"Progress|JobID=j|From=1000",
	"Discard|JobID=j",
}

// FuzzServe varies the content type too.
func FuzzServe(f *testing.F) {
	f.Add(plainType+"; charset=gb18030", "Bind\rann\rdoc\r2.0\rnote")
	f.Add("", littleEndian(mark+"Info\n\ndoc"))
	f.Add(formType, formBind+"&Data=%C3%A9&_charset_=utf-8")
	f.Add(multipartType, parts(multipartBind))
	f.Add(soap12Type+"; action=urn:arcs#Bind", soapBind(""))
	f.Fuzz(func(t *testing.T, contentType, body string) { serveSoundly(t, contentType, body) })
}

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// FuzzBasic also checks that each line is taken for the argument at its position.
func FuzzBasic(f *testing.F) {
	for _, seed := range seedCalls {
		f.Add(parseCall(seed).basic())
	}
	f.Add(littleEndian(mark + "Save\rann\rdoc\r é \r\r"))
	f.Fuzz(func(t *testing.T, body string) {
		got := serveSoundly(t, plainType, body)
		if got == nil || !utf8.ValidString(body) {
			return
		}
		lines := lineEnd.Split(strings.TrimLeftFunc(strings.TrimPrefix(body, mark), unicode.IsSpace), -1)
		for _, seed := range seedCalls {
			if c := parseCall(seed); c.method == got["Method"] && c.method != "Bind" && c.method != "Reply" {
				for i, a := range c.arguments[:min(len(c.arguments), len(lines)-1)] {
					expectTaken(t, got, a.name, lines[i+1])
				}
			}
		}
	})
}

// FuzzForm also checks the fields against what the standard library finds.
func FuzzForm(f *testing.F) {
	for _, seed := range seedCalls {
		f.Add(false, parseCall(seed).form())
		f.Add(true, parseCall(seed).multipart())
	}
	f.Add(false, formBind+"&Data=%E9&_charset_=latin1")
	f.Add(true, parts(multipartBind, part("Data", "6Q==", "Content-Transfer-Encoding: base64", "Content-Type: text/plain; charset=latin1")))
	f.Fuzz(func(t *testing.T, isMultipart bool, body string) {
		contentType := formType
		if isMultipart {
			contentType = multipartType
		}
		got := serveSoundly(t, contentType, body)
		fields, _ := url.ParseQuery(strings.TrimSpace(body)) // It keeps the fields that it can read.
		if isMultipart && got != nil {
			form, err := multipart.NewReader(strings.NewReader(body), "cut").ReadForm(1 << 20)
			if lower := strings.ToLower(body); err != nil || strings.Contains(lower, "charset") || strings.Contains(lower, "base64") {
				return
			}
			fields = form.Value
		} else if !strings.HasPrefix(body, "Method=") || strings.TrimSpace(body) != body {
			return
		}
		for name, values := range fields {
			if got != nil && !fields.Has("_charset_") && utf8.ValidString(values[0]) && !strings.HasPrefix(values[0], mark) {
				expectTaken(t, got, name, values[0])
			}
		}
	})
}

// FuzzSOAP also checks plain arguments against what xml.Unmarshal finds.
func FuzzSOAP(f *testing.F) {
	for _, seed := range seedCalls {
		f.Add(parseCall(seed).soap())
	}
	f.Add(declaring("latin1", soapCheckIn("&#xD83D;&#xDE00;<![CDATA[a]]>")))
	f.Add(envelopeIn(soap12Namespace, `<m:Reply xmlns:m="urn:arcs"><arg0>ben</arg0><arg1 href="#a"/><c-gensym3>ok</c-gensym3></m:Reply><r id="a" i:type="base64">Mg==</r>`))
	f.Fuzz(func(t *testing.T, body string) {
		got := serveSoundly(t, soap11Type, body)
		var document struct {
			Body []struct {
				Entries []xmlElement `xml:",any"`
			}
		}
		if got == nil || xml.Unmarshal([]byte(body), &document) != nil || len(document.Body) != 1 {
			return
		}
		for _, a := range document.Body[0].Entries[0].Children {
			// Unmarshal cannot join surrogates.
			if len(a.Attributes) == 0 && !strings.Contains(a.Text, "\uFFFD") {
				expectTaken(t, got, a.XMLName.Local, a.Text)
			}
		}
	})
}

// FuzzJSON also checks the calls against what another decoder finds.
func FuzzJSON(f *testing.F) {
	for _, seed := range seedCalls {
		f.Add(parseCall(seed).json())
	}
	f.Add(jsonBind(`,"Capacity":"2","Data":"\ud83d\ude00\n","Token":null`))
	f.Add(mark + arrayOf(2, jsonInfo, `{"Method":"Subscriptions"}`, jsonBind(""), `{"Method":"Progress","JobID":"j","From":2}`))
	f.Add(`{"Attributes":{"a":1e3,"b":true},"Method":"Publish"}`)
	f.Add(`{"Method":"Submit","JobID":"j","ChunkCount":2,"Chunks":[{"Size":"7","EndTime":9}],"Requires":["a"]}`)
	f.Add(`[{"Method":"Finish","UserID":"ann","ResourceID":"doc","Outcome":"close","Outputs":{"a":1},"Fence":3}]`)
	f.Add(`[{"Method":"End","UserID":"\ud83d"},]`)
	f.Fuzz(func(t *testing.T, body string) {
		got, service := serveSoundly(t, jsonType, body), newService()
		if service.post(jsonType, body).Code != http.StatusOK || !utf8.ValidString(body) {
			return // It is refused, or UTF-16.
		}
		if body = strings.TrimSpace(strings.TrimPrefix(body, mark)); body[0] != '[' {
			body = "[" + body + "]"
		}
		var calls []map[string]json.RawMessage
		if err := json.Unmarshal([]byte(body), &calls); err != nil || len(calls) != service.calls {
			t.Fatalf("%d calls, want %d (error: %v)", service.calls, len(calls), err)
		}
		if got == nil || slices.ContainsFunc(calls, func(c map[string]json.RawMessage) bool { return len(c) == 1 }) {
			return // A last call of Subscriptions leaves an earlier command.
		}
		for name, raw := range maps.All(calls[len(calls)-1]) {
			if text := ""; json.Unmarshal(raw, &text) == nil {
				expectTaken(t, got, name, text)
			}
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
