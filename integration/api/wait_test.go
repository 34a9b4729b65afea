package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

// extendedCall writes a call for the resource doc, with extra arguments.
type extendedCall func(t *testing.T, method, user string, extras h.Header) h.Request

func withNames(user string, extras h.Header) map[string]string {
	all := map[string]string{"UserID": user, "ResourceID": "doc"}
	for name, value := range extras {
		all[name] = value
	}
	return all
}

var extendedCalls = map[string]extendedCall{
	"Basic": func(_ *testing.T, method, user string, extras h.Header) h.Request {
		r := h.PostAs("text/plain", method+"\n"+user+"\ndoc")
		for name, value := range extras {
			r = r.With("Arcs-"+name, value)
		}
		return r
	},
	"FormPost": func(_ *testing.T, method, user string, extras h.Header) h.Request {
		form := url.Values{"Method": {method}}
		for name, value := range withNames(user, extras) {
			form.Set(name, value)
		}
		return h.PostAs(h.FormPost.ContentType, form.Encode())
	},
	"SOAP": func(_ *testing.T, method, user string, extras h.Header) h.Request {
		var children strings.Builder
		for name, value := range withNames(user, extras) {
			fmt.Fprintf(&children, "<%s>%s</%[1]s>", name, value)
		}
		return h.PostAs("text/xml", fmt.Sprintf("<Envelope><Body><%s>%s</%[1]s></Body></Envelope>", method, &children))
	},
	"JSON": func(t *testing.T, method, user string, extras h.Header) h.Request {
		members := withNames(user, extras)
		members["Method"] = method
		body, err := json.Marshal(members)
		h.Check(t, err)
		return h.PostJSON("/default", string(body))
	},
}

// expectOutcome compares the code, and then the fence and seat if there are any, as in "1 17 0".
func expectOutcome(t *testing.T, method string, reply h.Reply, want string) {
	t.Helper()
	var got string
	if reply.Header.Get("Content-Type") == "application/json" {
		var result struct{ Success, Fence, Seat json.Number }
		h.Check(t, json.Unmarshal([]byte(reply.Body), &result))
		got = fmt.Sprintf("%s %s %s", result.Success, result.Fence, result.Seat)
	} else {
		code, err := reply.Code(method)
		h.Check(t, err)
		got = strconv.Itoa(code) + " " + reply.Header.Get("Arcs-Fence") + " " + reply.Header.Get("Arcs-Seat")
	}
	if strings.TrimSpace(got) != want {
		t.Fatalf("%s: got %q, want %q", method, got, want)
	}
}

// sendAndQueue returns once the user waits. The function gives the reply.
func sendAndQueue(t *testing.T, server *h.Server, user string, r h.Request) func() h.Reply {
	t.Helper()
	var reply h.Reply
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = server.TrySend(r)
		done <- err
	}()
	cli.AwaitQueued(t, server, user, true)
	return func() h.Reply {
		t.Helper()
		h.Check(t, <-done)
		return reply
	}
}

func TestExtrasInEachProtocol(t *testing.T) {
	t.Parallel()
	const token = "token-of-ann"
	for name, write := range extendedCalls {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := h.Start(t, h.Site("log\narcs_api"))
			api := server.API("/default")
			expect := func(want, method, user string, extras h.Header) {
				t.Helper()
				expectOutcome(t, method, server.Send(write(t, method, user, extras)), want)
			}
			server.Expect(http.StatusOK, h.PostJSON("/default", `{"Method":"Begin","UserID":"ann","Token":"`+token+`"}`))
			api.Expect(1, h.Begin("ben", ""), h.Begin("cy", ""))
			expect("-2", "Bind", "ann", nil)
			expect("-2", "Bind", "ann", h.Header{"Token": "other", "Wait": "300"})
			expect("1 1 0", "Bind", "ann", h.Header{"Token": token})
			expect("0", "Bind", "ben", h.Header{"Wait": "0.05"})

			granted := sendAndQueue(t, server, "ben", write(t, "Bind", "ben", h.Header{"Wait": "300"}))
			expect("-2", "Release", "ann", h.Header{"Fence": "1"})
			expect("0", "Release", "ann", h.Header{"Token": token, "Fence": "2"})
			// One commit, so that cy asks while the slot is free and ben is yet to take it.
			jump := server.Send(h.PostJSON("/default", `[{"Method":"Release","UserID":"ann","ResourceID":"doc","Token":"`+token+`"},{"Method":"Bind","UserID":"cy","ResourceID":"doc"}]`))
			h.ExpectMention(t, jump.Body, `[{"Success":1},{"Success":0}]`)
			expectOutcome(t, "Bind", granted(), "1 2 0")
			expect("1", "Release", "ben", h.Header{"Fence": "2"})

			server.Stop()
			if len(server.Log("http.log.access")) == 0 || name == "Basic" && len(server.Log("http.log.access", "Arcs-Token", "REDACTED")) == 0 {
				t.Error("the requests were not logged")
			}
			if strings.Contains(server.Output(), token) {
				t.Error("the log shows the token")
			}
		})
	}
}

// startContested has ann hold doc, and returns ben's request to wait for it.
func startContested(t *testing.T, config string) (*h.Server, h.API, h.Request) {
	t.Helper()
	server := h.Start(t, config)
	api := server.API("/default")
	api.Expect(1, h.Begin("ann", ""), h.Begin("ben", ""), h.Bind("ann", "doc", ""))
	return server, api, extendedCalls["JSON"](t, "Bind", "ben", h.Header{"Wait": "300"})
}

func serverOptions(options string) string {
	return "{\nservers {\nprotocols h1 h2 h2c\n" + options + "\n}\n}\n" + h.Site("log\narcs_api")
}

func TestWaitEndsWhenTheCallerLeaves(t *testing.T) {
	t.Parallel()
	server, api, wait := startContested(t, serverOptions(""))
	for _, version := range []string{"1.0", "1.1"} {
		conn, err := net.Dial("tcp", server.Addr)
		h.Check(t, err)
		fmt.Fprintf(conn, "POST /default HTTP/%s\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", version, server.Addr, len(wait.Body), wait.Body)
		cli.AwaitQueued(t, server, "ben", true)
		conn.Close()
		cli.AwaitQueued(t, server, "ben", false)
	}

	request, err := wait.HTTP(server.URL)
	h.Check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client := h.CleartextHTTP2(t)
	go func() {
		if response, err := client.Do(request.WithContext(ctx)); err == nil {
			response.Body.Close()
		}
	}()
	cli.AwaitQueued(t, server, "ben", true)
	cancel()
	cli.AwaitQueued(t, server, "ben", false)

	api.Expect(1, h.Release("ann", "doc"))
	h.ExpectHolders(t, api.Info(), "doc")
}

func TestWaitOutlastsTimeouts(t *testing.T) {
	t.Parallel()
	server, _, _ := startContested(t, serverOptions(""))
	h.Check(t, server.Reload(serverOptions("timeouts {\nread_body 2s\nwrite 2s\n}")))
	for name, client := range map[string]*http.Client{"HTTP1": {Timeout: h.Patience}, "HTTP2": h.CleartextHTTP2(t)} {
		request, err := extendedCalls["JSON"](t, "Bind", "ben", h.Header{"Wait": "2.5"}).HTTP(server.URL)
		h.Check(t, err)
		began := time.Now()
		response, err := client.Do(request)
		h.Check(t, err)
		reply, err := h.ReadReply(response)
		response.Body.Close()
		h.Check(t, err)
		expectOutcome(t, "Bind", reply, "0")
		if waited := time.Since(began); waited < 2500*time.Millisecond {
			t.Errorf("%s: the wait ended after %v", name, waited)
		}
	}
}

func TestWaitOutlastsReloadButNotExit(t *testing.T) {
	t.Parallel()
	server, api, wait := startContested(t, h.Site("arcs_api"))
	granted := sendAndQueue(t, server, "ben", wait)
	h.Check(t, server.Reload(h.Site("log\narcs_api")))
	api.Expect(1, h.Release("ann", "doc"), h.Begin("cy", ""))
	expectOutcome(t, "Bind", granted(), "1 2 0")

	beforeReload := sendAndQueue(t, server, "ann", extendedCalls["JSON"](t, "Bind", "ann", h.Header{"Wait": "300"}))
	h.Check(t, server.Reload(h.Site("arcs_api")))
	afterReload := sendAndQueue(t, server, "cy", extendedCalls["JSON"](t, "Bind", "cy", h.Header{"Wait": "300"}))
	server.Stop()
	for _, reply := range []h.Reply{afterReload(), beforeReload()} {
		if reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" {
			t.Errorf("got %v, want 503 with Retry-After", reply)
		}
	}
}
