package api

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// The tests of handing over write a call as "Method|Name=value|Name=value", and its
// results in any protocol as "Name=value|Name=value", with "|{...}" for each row.

// wireOrders has the documented order of a method's arguments, results after Success, and columns.
var wireOrders = map[string]struct{ arguments, results, columns string }{
	"Begin":    {"UserID Threshold", "", ""},
	"Bind":     {"UserID ResourceID Capacity", "", ""},
	"Release":  {"UserID ResourceID", "", ""},
	"End":      {"UserID", "", ""},
	"Ask":      {"UserID ToUserID Text Wait", "Reply", ""},
	"Requests": {"UserID Wait", "", "RequestID FromUserID Text"},
	"Reply":    {"UserID RequestID Text", "", ""},
	"Save":     {"UserID ResourceID State Savepoint", "", ""},
	"Load":     {"UserID ResourceID Savepoint", "LastSavepoint State", ""},
	"Finish":   {"UserID ResourceID Outcome Savepoint Outputs Error Code", "Error", ""},
	"Submit":   {"JobID ChunkCount Experiment Chunks Requires Attempts Callback", "", ""},
	"Claim": {"UserID JobID Wait",
		"Remaining ChunkCount ResourceID ChunkID Fence Attempt Experiment Location Size StartTime EndTime Source LastSavepoint State", ""},
	"Progress": {"JobID From", "ChunkCount Pending Running Closed Failed Next", "ChunkID Status Attempts Outputs Error Code"},
	"Discard":  {"JobID", "", ""},
}

// wireValues are arguments, results or a row's cells, by name.
type wireValues map[string]string

func (v wireValues) inOrder(names string) string {
	var shown []string
	for name := range strings.FieldsSeq(names) {
		if v[name] != "" {
			shown = append(shown, name+"="+v[name])
		}
	}
	return strings.Join(shown, "|")
}

// wireProtocol writes a call, and reads its results and then its rows.
type wireProtocol struct {
	write func(method string, arguments wireValues) h.Request
	read  func(method, body string) ([]wireValues, error)
}

var (
	wireJSON      = wireProtocol{writeWireJSON, readWireJSON}
	wireProtocols = map[string]wireProtocol{
		"Basic": {writeWireBasic, readWireText}, "FormPost": {writeWireForm, readWireText}, "Multipart": {writeWireMultipart, readWireText},
		"SOAP": {writeWireSOAP, readWireSOAP}, "JSON": wireJSON,
	}
)

func writeWireBasic(method string, arguments wireValues) h.Request {
	r := h.PostAs("text/plain", method)
	for name := range strings.FieldsSeq(wireOrders[method].arguments) {
		r.Body += "\r\n" + arguments[name]
		delete(arguments, name)
	}
	for name, value := range arguments {
		r = r.With("Arcs-"+name, value)
	}
	return r
}

func writeWireForm(method string, arguments wireValues) h.Request {
	form := url.Values{"Method": {method}}
	for name, value := range arguments {
		form.Set(name, value)
	}
	return h.PostAs(h.FormPost.ContentType, form.Encode())
}

func writeWireMultipart(method string, arguments wireValues) h.Request {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	arguments["Method"] = method
	for name, value := range arguments {
		_ = form.WriteField(name, value) // The writer is memory.
	}
	form.Close()
	return h.PostAs(form.FormDataContentType(), body.String())
}

func writeWireSOAP(method string, arguments wireValues) h.Request {
	var children strings.Builder
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;").Replace
	for name, value := range arguments {
		fmt.Fprintf(&children, "<%s>%s</%[1]s>", name, escape(value))
	}
	return h.PostAs("text/xml", fmt.Sprintf("<Envelope><Body><%s>%s</%[1]s></Body></Envelope>", method, &children))
}

func writeWireJSON(method string, arguments wireValues) h.Request {
	notText := strings.Fields("Threshold Capacity Wait Fence RequestID Outputs Code ChunkCount Chunks Requires Attempts From")
	body := `{"Method":"` + method + `"`
	for name, value := range arguments {
		if !slices.Contains(notText, name) {
			quoted, _ := json.Marshal(value) // Any string can be.
			value = string(quoted)
		}
		body += `,"` + name + `":` + value
	}
	return h.PostJSON("/default", body+"}")
}

func readWireText(method, body string) ([]wireValues, error) {
	order := wireOrders[method]
	named := func(names, text, separator string) wireValues {
		values, list := wireValues{}, strings.Fields(names)
		for i, value := range strings.SplitN(text, separator, len(list)) {
			values[list[i]] = value
		}
		return values
	}
	if order.columns == "" {
		return []wireValues{named("Success "+order.results, body, "\r\n")}, nil
	}
	first, table, _ := strings.Cut(body, "\r\n\r\n")
	all := []wireValues{named("Success "+order.results, first, "\t")}
	for line := range strings.Lines(table) {
		all = append(all, named(order.columns, strings.TrimSuffix(line, "\r\n"), "\t"))
	}
	return all, nil
}

type wireElement struct {
	XMLName  xml.Name
	Text     string        `xml:",chardata"`
	Children []wireElement `xml:",any"`
}

// flatten gives the element's own values, and then those of the rows of its tables.
func (e wireElement) flatten() []wireValues {
	all := []wireValues{{}}
	for _, child := range e.Children {
		all[0][child.XMLName.Local] = child.Text
		for _, row := range child.Children {
			all = append(all, row.flatten()...)
		}
	}
	return all
}

func readWireSOAP(method, body string) ([]wireValues, error) {
	var envelope struct {
		Body struct {
			Response wireElement `xml:",any"`
		}
	}
	if err := xml.Unmarshal([]byte(body), &envelope); err != nil || envelope.Body.Response.XMLName.Local != method+"Response" {
		return nil, fmt.Errorf("want a %sResponse in %s (error: %v)", method, body, err) //nolint:errorlint // It may be nil.
	}
	return envelope.Body.Response.flatten(), nil
}

func readWireJSON(method, body string) ([]wireValues, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(body), &members); err != nil {
		return nil, err
	}
	all := []wireValues{{}}
	for name, raw := range members {
		var rows []json.RawMessage
		if text := string(raw); json.Unmarshal(raw, &rows) != nil {
			_ = json.Unmarshal(raw, &text) // What is not a string stays JSON.
			all[0][name] = text
		}
		for _, row := range rows {
			cells, err := readWireJSON(method, string(row))
			if err != nil {
				return nil, err
			}
			all = append(all, cells...)
		}
	}
	return all, nil
}

// wireClient calls the application default in one protocol.
type wireClient struct {
	t        *testing.T
	server   *h.Server
	protocol wireProtocol
	// inspect, if set, sees each call that got results.
	inspect func(h.Request, h.Reply)
}

// inEachWireProtocol gives a test a server of its own, where ann and ben have sessions.
func inEachWireProtocol(t *testing.T, config string, test func(t *testing.T, name string, c wireClient)) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(wireProtocols)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, newWireClient(t, h.Start(t, config), wireProtocols[name]))
		})
	}
}

func newWireClient(t *testing.T, server *h.Server, protocol wireProtocol) wireClient {
	t.Helper()
	c := wireClient{t: t, server: server, protocol: protocol}
	c.succeed("Begin|UserID=ann", "Begin|UserID=ben")
	return c
}

func (c wireClient) request(call string) h.Request {
	pieces, arguments := strings.Split(call, "|"), wireValues{}
	for _, piece := range pieces[1:] {
		name, value, _ := strings.Cut(piece, "=")
		arguments[name] = value
	}
	return c.protocol.write(pieces[0], arguments)
}

// try gives a call's results, or else what went wrong. Any goroutine may use it.
func (c wireClient) try(call string) string {
	method, _, _ := strings.Cut(call, "|")
	request := c.request(call)
	reply, err := c.server.TrySend(request)
	if err != nil || reply.Status != http.StatusOK {
		return fmt.Sprint(reply, err)
	}
	all, err := c.protocol.read(method, reply.Body)
	if err != nil {
		return err.Error()
	} else if c.inspect != nil {
		c.inspect(request, reply)
	}
	shown := all[0].inOrder("Success " + wireOrders[method].results)
	for _, row := range all[1:] {
		shown += "|{" + row.inOrder(wireOrders[method].columns) + "}"
	}
	return shown
}

func (c wireClient) compare(call, got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("%.200q: got\n%.600q, want\n%.600q", call, got, want)
	}
}

func (c wireClient) expect(call, want string) {
	c.t.Helper()
	c.compare(call, c.try(call), want)
}

func (c wireClient) succeed(calls ...string) {
	c.t.Helper()
	for _, call := range calls {
		c.expect(call, "Success=1")
	}
}
