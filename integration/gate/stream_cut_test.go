package gate

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/fcgi"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/streams"
)

func TestLosingASeatEndsOnlyThatUsersStreams(t *testing.T) {
	t.Parallel()
	site := streams.StartSite(t, h.RefusingGate("seats 2")+"encode gzip\n"+streams.NewApp(t).Proxy(), "log")
	for _, client := range site.Clients {
		// Over HTTP/2 and HTTP/3 they share one connection.
		bystander := client.As("bystander").Socket()
		for _, call := range []h.Call{h.End(client.User), h.Release(client.User, "seats")} {
			awaitEnd := client.Streams()
			site.API.Expect(1, call)
			awaitEnd()
			bystander.ExpectEcho()
		}
	}
}

func TestTakeoverEndsTheLosersStreams(t *testing.T) {
	t.Parallel()
	site := streams.StartSite(t, h.RefusingGate("seats 1", "takeover")+streams.NewApp(t).Proxy())
	awaitEnd := site.Clients[0].Streams()
	site.Expect(h.Admitted, h.Request{Path: "/", Header: h.Header{h.UserHeader: "rival", "Arcs-Action": "takeover"}})
	awaitEnd()
	h.ExpectHolders(t, site.API.Info(), "seats", "rival")
}

// touchyProxy takes the app out of service at its first failure.
func touchyProxy(app *streams.App) string {
	return app.Proxy() + " {\nfail_duration 1h\nmax_fails 1\n}\n"
}

func TestRequestCutBeforeItsReplyIsRefused(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	site := streams.StartSite(t, "header X-Earlier kept\n"+h.RefusingGate("seats 1")+h.RefusingGate("desks 1")+"route {\nencode gzip\n"+touchyProxy(app)+"}\n")
	for _, client := range site.Clients {
		for _, call := range []h.Call{h.End(client.User), h.Release(client.User, "seats"), h.Release(client.User, "desks")} {
			stalled, uploader := io.Pipe()
			// More than any buffer on the way holds back, so that it reaches the app.
			upload := io.MultiReader(strings.NewReader(strings.Repeat("x", 64<<10)), stalled)
			for _, r := range []*http.Request{
				client.Request(http.MethodGet, "/slow", nil),
				// The app's header has arrived, and encode is holding it back.
				client.Request(http.MethodGet, "/slow?header", nil),
				client.Request(http.MethodPost, "/slow", strings.NewReader("text=draft")),
				client.Request(http.MethodPost, "/slow", upload),
			} {
				slow := app.Hold(client, r)
				site.API.Expect(1, call)
				reply := slow.Reply()
				reply.Whole(h.Full)
				if reply.Header.Get("X-Earlier") != "kept" || reply.Header.Get("Set-Cookie") != "" {
					t.Errorf("%s: the refusal has the headers %v", reply.Name, reply.Header)
				}
			}
			uploader.Close()
		}
		client.Get("/").Whole(h.Admitted)
		site.API.Expect(1, h.End(client.User))
	}
}

func TestRequestCutBeforeItsReplyReachesHandleErrors(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	errorPages := h.ProxyTo(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "own page", h.Full) })
	site := streams.StartSite(t, h.RefusingGate("seats 1", "page off")+app.Proxy(), "handle_errors {", errorPages, "}")
	for _, client := range site.Clients {
		for method, form := range map[string]string{http.MethodGet: "", http.MethodPost: "text=draft"} {
			slow := app.Hold(client, client.Request(method, "/slow", strings.NewReader(form)))
			site.API.Expect(1, h.End(client.User))
			h.ExpectMention(t, slow.Reply().Whole(h.Full), "own page")
		}
	}
	// With tracing, the gate gets a copy of the request, and the error route gets the original.
	site = streams.StartSite(t, h.RefusingGate("seats 1", "page off")+app.Proxy(), "tracing", "handle_errors {", errorPages, "}")
	for _, client := range site.Clients {
		slow := app.Slow(client)
		site.API.Expect(1, h.End(client.User))
		h.ExpectMention(t, slow.Reply().Whole(h.Full), "own page")
	}
}

type endlessSource struct{}

func (endlessSource) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessUploadIsCut(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	site := streams.StartSite(t, h.RefusingGate("seats 1")+touchyProxy(app))
	for _, client := range site.Clients {
		slow := app.Hold(client, client.Request(http.MethodPost, "/slow", endlessSource{}))
		site.API.Expect(1, h.End(client.User))
		// A client that is still sending may notice the closed connection first.
		if reply := slow.Reply(); reply.Err == nil {
			reply.ExpectStatus(h.Full)
		} else {
			reply.ExpectBroken()
		}
	}
	site.Expect(h.Admitted, h.Visit("next", "/"))
}

func TestReplyCutMidwayIsBrokenOff(t *testing.T) {
	t.Parallel()
	app, root := streams.NewApp(t), t.TempDir()
	app.HandleFunc("/flood", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, endlessSource{}) // It ends with an error.
	})
	large := filepath.Join(root, "large")
	h.Check(t, os.WriteFile(large, nil, 0o600))
	h.Check(t, os.Truncate(large, 256<<20))
	site := streams.StartSite(t, h.RefusingGate("seats 1")+fmt.Sprintf(
		"encode /partial gzip\nhandle /large {\nroot `%s`\nfile_server\n}\n%s", root, touchyProxy(app)), "log")

	for _, client := range site.Clients {
		for _, path := range []string{"/partial", "/flood", "/large"} {
			reply := client.Get(path + "?" + client.User).ExpectStatus(h.Admitted)
			site.API.Expect(1, h.End(client.User))
			// A request is logged when it ends, which must not wait for the reader.
			site.AwaitLog("handled request", path+"?"+client.User)
			reply.ExpectBroken()
		}
	}
	site.Expect(h.Admitted, h.Visit("next", "/"))
}

func TestFastCGIRequestIsCut(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer listener.Close()
	go fcgi.Serve(listener, app) //nolint:errcheck // It ends with the listener.
	site := streams.StartSite(t, h.RefusingGate("seats 1")+fmt.Sprintf("reverse_proxy %s {\ntransport fastcgi\n}", listener.Addr()))

	// Caddy's FastCGI client cannot be interrupted, and over HTTP/3 nor can a handler that is not writing.
	for _, client := range site.Clients[:2] {
		slow := app.Slow(client)
		site.API.Expect(1, h.End(client.User))
		slow.Reply().ExpectBroken()
		close(slow.Resume)
	}
}

// A proxy in front of Caddy sends other people's requests over the same connection.
func TestCutLeavesNoSpoiledConnection(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	site := streams.StartSite(t, "header -Connection\n"+h.RefusingGate("seats 9")+app.Proxy())
	for _, client := range site.Clients {
		for method, form := range map[string]string{http.MethodGet: "", http.MethodPost: "text=draft"} {
			slow := app.Hold(client, client.Request(method, "/slow", strings.NewReader(form)))
			site.API.Expect(1, h.End(client.User))
			slow.Reply().Whole(h.Full)
			client.As("next").Get("/").Whole(h.Admitted)
		}
	}
}

func TestCutLogoutLeavesNoSpoiledConnection(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	site := streams.StartSite(t, h.RefusingGate("seats 9", "logout /events")+app.Proxy())
	for _, client := range site.Clients {
		// This user has no seat, and the app answers the logout with a stream.
		client.Get("/events").Whole(http.StatusBadRequest)
		client.As("next").Get("/").Whole(h.Admitted)
	}
}
