package site

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	// canary is in Caddy's environment, where only an executed template can find it.
	canary = "the-environment-leaked"
	// templateText reads the canary between the usual delimiters, and between [[ and ]].
	templateText = "{{env `CANARY`}} [[env `CANARY`]]"
)

// startWithCanary starts a server whose environment has the canary.
func startWithCanary(t *testing.T, config string) *h.Server {
	t.Helper()
	server := h.New(t, config)
	// The tracing directive would otherwise send its spans to a default address.
	server.Env = append(server.Env, "CANARY="+canary, "OTEL_TRACES_EXPORTER=none")
	server.Start()
	return server
}

func postForm(r h.Request, form string) h.Request {
	r.Method, r.Body = http.MethodPost, form
	return r.With("Content-Type", "application/x-www-form-urlencoded")
}

// expectVerbatim requires a reply that quotes templateText, and has not executed it.
func expectVerbatim(t *testing.T, what string, reply h.Reply) {
	t.Helper()
	if strings.Contains(reply.Body, canary) || !strings.Contains(reply.Body, templateText) {
		t.Errorf("%s: the caller's text did not stay text: %d, executed: %t", what, reply.Status, strings.Contains(reply.Body, canary))
	}
}

// readFirstEvent reads an application's event stream from its start, up to the first event.
func readFirstEvent(t *testing.T, server *h.Server, r h.Request) h.Reply {
	t.Helper()
	request, err := r.With("Last-Event-ID", "0").HTTP(server.URL)
	h.Check(t, err)
	response, err := (&http.Client{Timeout: h.Patience}).Do(request)
	h.Check(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "data:") { //nolint:revive // Scan does the work.
	}
	h.Check(t, lines.Err())
	return h.Reply{Status: response.StatusCode, Header: response.Header, Body: lines.Text()}
}

func TestCallersTextStaysTextUnderTemplates(t *testing.T) {
	t.Parallel()
	const everyType = "templates {\nmime \"\"\n}\n"
	for name, wrapper := range map[string]struct{ outer, inner string }{
		"default":                 {outer: "templates"},
		"every type":              {outer: everyType},
		"other delimiters":        {outer: "templates {\nmime text application\nbetween [[ ]]\n}"},
		"twice, and compressed":   {"log\nencode gzip\n" + everyType, everyType + "encode gzip"},
		"with the type replaced":  {"templates", "header >Content-Type text/html"},
		"with intercept between":  {everyType, "intercept {\n@any header Content-Type *\nhandle_response @any {\nheader X-Seen yes\n}\n}"},
		"with tracing in between": {everyType, "tracing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startWithCanary(t, h.Site(fmt.Sprintf(`%s
				handle {
					route {
						%s
						arcs_api /default*
						arcs_dashboard /dashboard
						arcs_gate /shop shop 1 {
							user {arcs.visitor}
							takeover
						}
						%s
						header Content-Type text/plain
						respond "{{len \"app\"}} [[len \"app\"]]"
					}
				}`, wrapper.outer, wrapper.inner, h.Gate("/doc doc 1", "show_holders"))))
			// The stream comes last, since a reply that templates holds back never ends.
			sendTextToTheGates(t, server)
			sendTextToTheAPI(t, server)
			expectVerbatim(t, "the dashboard", server.Send(h.Request{Path: "/dashboard?data=live&resource=doc"}))
			expectVerbatim(t, "the dashboard's error", server.Send(h.Request{Path: "/dashboard?data=" + url.QueryEscape(templateText)}))
			if !t.Failed() {
				expectVerbatim(t, "the event stream", readFirstEvent(t, server, h.Request{Path: "/default/events"}))
			}
		})
	}
}

func sendTextToTheGates(t *testing.T, server *h.Server) {
	t.Helper()
	form := "text=" + url.QueryEscape(templateText)
	stranger := postForm(h.Request{Path: "/shop"}, form).With("Accept", "text/html").With("Sec-Fetch-Site", "cross-site")
	expectVerbatim(t, "a stranger's form", server.Send(stranger))

	// The app's own replies are still templates.
	h.ExpectMention(t, server.Expect(h.Admitted, h.Visit(templateText, "/doc")).Body, "3")
	bob := h.Visit("bob", "/doc")
	for _, accept := range []string{"text/html", "text/plain", "application/json"} {
		reply := server.Send(bob.With("Accept", accept))
		expectVerbatim(t, "a refusal as "+accept, reply)
		// A name in plain text would be markup, if the reply's type were changed.
		h.ExpectMention(t, reply.Header.Get("Content-Type"), accept)
	}
	expectVerbatim(t, "a status", server.Send(h.Action("status", bob)))
	expectVerbatim(t, "a bad control request", server.Send(h.Action("status", bob).With("Arcs-Resource", templateText)))
}

func sendTextToTheAPI(t *testing.T, server *h.Server) {
	t.Helper()
	api := server.API("/default")
	for _, api.Protocol = range h.Protocols {
		expectVerbatim(t, "Info in "+api.Protocol.Name, server.Send(api.Request(h.Call{Method: "Info"})))
	}
	expectVerbatim(t, "Info in JSON", server.Send(h.PostJSON("/default", `{"Method":"Info"}`)))
	expectVerbatim(t, "an array", server.Send(h.PostJSON("/default", `[{"Method":"Info"}]`)))
	expectVerbatim(t, "a bad argument", server.Send(server.API("/default").Request(h.Begin("ann", templateText))))
	expectVerbatim(t, "an unknown page", server.Send(h.Request{Path: "/default/" + url.PathEscape(templateText)}))
	expectVerbatim(t, "a bad stream", server.Send(h.Request{Path: "/default/events?" + url.QueryEscape(templateText) + "=1"}))
}

// An error route that both expands {err.message} and runs templates would
// execute whatever the message quotes.
func TestErrorsQuoteNoCallersText(t *testing.T) {
	t.Parallel()
	server := startWithCanary(t, h.Site(h.Gate("/doc doc 1", "show_holders", "page off")+
		h.Gate("/capacity a {query.n}")+h.Gate("/priority b 1", "priority {query.n}")+`
		respond ok
		handle_errors {
			templates
			respond "{err.message} {http.error} held by: {{placeholder \"arcs.holders\"}}"
		}`))
	server.Expect(h.Admitted, h.Visit(templateText, "/doc"))
	refusal := server.Expect(h.Full, h.Visit("bob", "/doc"))
	expectVerbatim(t, "a refusal", refusal)
	h.ExpectMention(t, refusal.Body, "number 1", "held by: "+templateText)

	for _, option := range []string{"capacity", "priority"} {
		visit := h.Visit("bob", "/"+option+"?n="+url.QueryEscape(templateText))
		for _, request := range []h.Request{visit, h.Action("status", visit)} {
			if reply := server.Expect(http.StatusInternalServerError, request); strings.Contains(reply.Body, canary) || !strings.Contains(reply.Body, option) {
				t.Errorf("a bad %s: got %v", option, reply)
			}
		}
	}
	// The operator still learns what the value was.
	server.AwaitLog("capacity", templateText)
}

// httpInclude passes the caller's headers on, and executes the reply that it gets.
func TestTemplatesCannotIncludeOurReplies(t *testing.T) {
	t.Parallel()
	server := startWithCanary(t, h.Site(h.Gate("/part seats 1")+`
		arcs_api /default*
		arcs_dashboard /dashboard
		templates
		respond /with-part "{{httpInclude \"/part\"}}"
		respond /with-dashboard "{{httpInclude \"/dashboard?data=live\"}}"
		respond /part "the part"`))
	h.ExpectMention(t, server.Expect(h.Admitted, h.Visit(templateText, "/with-part")).Body, "the part")
	for _, request := range []h.Request{h.Action("status", h.Visit(templateText, "/with-part")), {Path: "/with-dashboard"}} {
		if reply := server.Send(request); reply.Status != http.StatusInternalServerError || strings.Contains(reply.Body, canary) {
			t.Errorf("%s: got %v", request.Path, reply)
		}
	}
}
