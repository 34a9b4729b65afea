package site

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

// shortTimeout is the value of every timeout in TestLongRepliesOutlastTimeouts.
const shortTimeout = 2 * time.Second

func TestLongRepliesOutlastTimeouts(t *testing.T) {
	t.Parallel()
	const handler = "timeouts {\nread_timeout 2s 100000\nwrite_timeout 2s 100000\n}\n"
	for name, config := range map[string]struct{ server, handler string }{
		"whole request":            {server: "read_body 2s\nwrite 2s"},
		"minimum rates":            {server: "read_body_idle 2s 100000\nwrite_idle 2s 100000"},
		"handler":                  {handler: handler},
		"server and handler":       {"read_body 2s\nwrite 2s\nwrite_idle 2s 100000", handler},
		"handler, no idle timeout": {"write 2s\nread_body_idle -1s\nwrite_idle -1s", handler},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := func(timeouts, directives string) string {
				return "{\nservers {\nprotocols h1 h2 h2c\ntimeouts {\n" + timeouts + "\n}\n}\n}\n" +
					h.Site(directives+"log\narcs_api /default*\n"+h.Gate("doc 2")+"respond ok")
			}
			// The seats are taken before the timeouts apply, which a slow machine could miss.
			server := h.Start(t, site("", ""))
			api := server.API("/default")
			api.Expect(1, h.Begin("ann", ""), h.Begin("ben", ""), h.Begin("cy", ""), h.Bind("ann", "doc", "2"), h.Bind("cy", "doc", "2"))
			h.Check(t, server.Reload(site(config.server, config.handler)))

			replies := map[string]func() error{}
			for protocol, client := range map[string]*http.Client{"HTTP/1": {Timeout: h.Patience}, "HTTP/2": h.CleartextHTTP2(t)} {
				poll := h.Action("wait", h.Visit("user of "+protocol, "/"))
				replies["a long poll in "+protocol] = awaitText(client, server, poll, `"state":"`)
				replies["a Wait in "+protocol] = awaitText(client, server, h.PostJSON("/default", `{"Method":"Bind","UserID":"ben","ResourceID":"doc","Wait":"3"}`), `"Success":0`)
				replies["the event stream in "+protocol] = awaitText(client, server, h.Request{Path: "/default/events"}, `"user":"cy"`)
			}
			cli.AwaitQueued(t, server, "user of HTTP/1", true)
			cli.AwaitQueued(t, server, "user of HTTP/2", true)
			time.Sleep(shortTimeout + time.Second)
			h.Eventually(t, "both seats are free", func() bool {
				// A busy machine can miss the short timeout, and End is safe to repeat.
				_, annErr := api.Try(h.End("ann"))
				_, cyErr := api.Try(h.End("cy"))
				return annErr == nil && cyErr == nil
			})
			for what, wait := range replies {
				if err := wait(); err != nil {
					t.Errorf("%s: %v", what, err)
				}
			}
		})
	}
}

// awaitText sends a request. The function waits for a line of the reply that has
// the text and, unless the reply is a stream, for its proper end.
func awaitText(client *http.Client, server *h.Server, r h.Request, text string) func() error {
	read := func() error {
		request, err := r.HTTP(server.URL)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body := bufio.NewReader(response.Body)
		for line := ""; !strings.Contains(line, text); line, err = body.ReadString('\n') {
			if err != nil {
				return err
			}
		}
		if response.Header.Get("Content-Type") == "text/event-stream" {
			return nil
		}
		_, err = io.Copy(io.Discard, body)
		return err
	}
	done := make(chan error, 1)
	go func() { done <- read() }()
	return func() error { return <-done }
}
