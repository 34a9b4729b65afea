package api

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestEveryProtocolRunsASession(t *testing.T) {
	t.Parallel()
	for _, protocol := range h.Protocols {
		t.Run(protocol.Name, func(t *testing.T) {
			t.Parallel()
			api := h.Start(t, h.APIConfig).API("/MyApp")
			api.Protocol = protocol
			const rival, data = "Åsa & co", "100% <ü> + 語"

			api.Expect(1, h.Begin("alice", "600"), h.Bind("alice", "licence", "20"), h.CheckIn("alice"), h.Bind("alice", "report-7", ""))
			api.Expect(1, h.Begin(rival, "90.50"), h.Bind(rival, "licence", "20").WithData(data))
			api.Expect(0, h.Bind(rival, "report-7", ""), h.Release(rival, "report-7"))
			h.ExpectRows(t, api.Info(), "alice|600", rival+"|90.5", "alice|licence|20|", "alice|report-7|1|", rival+"|licence|20|"+data)

			byUser, err := api.TryInfo(rival, "")
			h.Check(t, err)
			h.ExpectRows(t, byUser, rival+"|90.5", rival+"|licence|20|"+data)
			byResource, err := api.TryInfo("", "report-7")
			h.Check(t, err)
			h.ExpectRows(t, byResource, "alice|600", "alice|report-7|1|")

			api.Expect(1, h.Release("alice", "report-7"), h.Release("alice", "licence"), h.End("alice"), h.End(rival))
			api.Expect(-1, h.CheckIn("alice"), h.Bind("alice", "licence", ""), h.Release("alice", "licence"), h.End("alice"))
			h.ExpectRows(t, api.Info())
		})
	}
}

func TestApplicationsShareNothing(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.APIConfig)
	server.API("/MyApp").Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", ""))
	server.API("/myapp/").Expect(1, h.CheckIn("alice"))

	other := server.API("/default")
	other.Expect(-1, h.CheckIn("alice"))
	other.Expect(1, h.Begin("bob", ""), h.Bind("bob", "doc", ""))
}

func TestMaxUsers(t *testing.T) {
	t.Parallel()
	api := h.Start(t, h.Global("application MyApp {\nmax_users 2\n}")+h.Site("arcs_api")).API("/MyApp")
	api.Expect(1, h.Begin("alice", ""), h.Begin("bob", ""))
	api.Expect(0, h.Begin("carol", ""))

	active := time.Now()
	api.Expect(1, h.Begin("bob", "0.5"))
	h.AwaitEviction(t, active, 500*time.Millisecond, func() bool { return api.Call(h.Begin("carol", "")) == 1 })
	h.ExpectRows(t, api.Info(), "alice|0", "carol|0")
}

func TestBadCallsChangeNothing(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.APIConfig)
	api := server.API("/MyApp")
	api.Expect(1, h.Begin("alice", "600"))
	before := api.Info()

	post := func(contentType, body string) h.Request {
		return h.Request{Method: http.MethodPost, Path: "/MyApp", Header: h.Header{"Content-Type": contentType}, Body: body}
	}
	basic := func(body string) h.Request { return post(h.Basic.ContentType, body) }
	form := func(body string) h.Request { return post(h.FormPost.ContentType, body) }
	for _, c := range []struct {
		name    string
		request h.Request
		status  int
		cause   string
	}{
		{"method in the wrong case", basic("begin\nbob"), 400, `did you mean "Begin"`},
		{"missing argument", basic("Bind\nalice"), 400, "ResourceID"},
		{"surplus argument", basic("End\nalice\nnow"), 400, "End"},
		{"capacity in words", basic("Bind\nalice\ndoc\nmany"), 400, "Capacity"},
		{"control character", basic("Begin\nb\x01b"), 400, "UserID"},
		{"long identifier", basic("Begin\n" + strings.Repeat("b", 1025)), 413, "UserID"},
		{"invalid bytes", basic("Begin\nb\xf6b"), 400, "UTF-8"},
		{"unknown argument", form("Method=End&UserID=alice&Force=1"), 400, "Force"},
		{"repeated argument", form("Method=End&UserID=alice&UserID=bob"), 400, "UserID"},
		{"unknown application", server.API("/Elsewhere").Request(h.End("alice")), 404, "Elsewhere"},
		{"wrong verb", h.Request{Method: http.MethodPut, Path: "/MyApp", Body: "End\nalice"}, 405, "POST"},
		{"large body", basic("End\nalice" + strings.Repeat("\n", 1<<20)), 413, "too large"},
		{"unknown content type", post("image/png", "End\nalice"), 415, "image/png"},
	} {
		t.Run(c.name, func(t *testing.T) {
			reply, err := server.TrySend(c.request)
			h.Check(t, err)
			if reply.Status != c.status || strings.Contains(strings.TrimSpace(reply.Body), "\n") {
				t.Errorf("got %v, want %d with one line", reply, c.status)
			}
			h.ExpectMention(t, reply.Body, c.cause)
		})
	}
	h.ExpectUnchanged(t, api, before)
}

// Python's standard client is one that reads nothing until it has sent the whole body.
func TestLargeBodyIsRefusedToAClientThatSendsItAllFirst(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.APIConfig)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Addr)
	h.Check(t, err)
	defer conn.Close()
	body := "End\nalice" + strings.Repeat("\n", 12<<20)
	_, err = fmt.Fprintf(conn, "POST /MyApp HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", server.Addr, len(body), body)
	h.Check(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	h.Check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("got %s, want 413", response.Status)
	}
}

func TestSOAPRepliesMatchTheRequest(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.APIConfig)
	api := server.API("/MyApp")
	for namespace, protocol := range map[string]h.Protocol{h.SOAP11Namespace: h.SOAP11, h.SOAP12Namespace: h.SOAP12} {
		api.Protocol = protocol
		result, err := server.Expect(http.StatusOK, api.Request(h.CheckIn("nobody"))).Envelope()
		h.Check(t, err)
		if result.XMLName.Space != namespace || result.Body.Response.XMLName.Space != "urn:arcs" {
			t.Errorf("%s: got %v in %v", protocol.Name, result.Body.Response.XMLName, result.XMLName)
		}

		reply := server.Expect(http.StatusInternalServerError, api.Request(h.Begin("alice", "soon")))
		fault, err := reply.Envelope()
		h.Check(t, err)
		if name := fault.Body.Response.XMLName; name.Space != namespace || name.Local != "Fault" {
			t.Errorf("%s: got %v, want a fault", protocol.Name, reply)
		}
		h.ExpectMention(t, reply.Body, "Threshold")
	}
	h.ExpectRows(t, api.Info())
}

func TestAPIUnderAPrefix(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Global("application MyApp")+h.Site("arcs_api /MyApp\nhandle_path /leases/v1/* {\narcs_api\n}"))
	server.API("/leases/v1/MyApp").Expect(1, h.Begin("alice", ""))
	server.API("/MyApp").Expect(1, h.CheckIn("alice"))

	for _, path := range []string{"/MyApp", "/leases/v1/MyApp"} {
		host := "localhost:" + server.Port
		wsdl := server.Expect(http.StatusOK, h.Request{Path: path + "?wsdl", Header: h.Header{"Host": host}})
		h.ExpectMention(t, wsdl.Body, `location="http://`+host+path+`"`)
	}
}
