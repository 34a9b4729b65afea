package integration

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
)

func TestLosingASeatEndsOnlyThatUsersStreams(t *testing.T) {
	t.Parallel()
	site := startStreamSite(t, gate("seats 2")+"encode gzip\n"+newStreamApp(t).proxy(), "log")
	for _, client := range site.clients {
		// Over HTTP/2 and HTTP/3 they share one connection.
		bystander := client.as("bystander").socket()
		for _, call := range []h.Call{h.End(client.user), h.Release(client.user, "seats")} {
			awaitEnd := client.streams()
			site.api.Expect(1, call)
			awaitEnd()
			bystander.expectEcho()
		}
	}
}

func TestTakeoverEndsTheLosersStreams(t *testing.T) {
	t.Parallel()
	site := startStreamSite(t, gate("seats 1", "takeover")+newStreamApp(t).proxy())
	awaitEnd := site.clients[0].streams()
	site.Expect(admitted, h.Request{Path: "/", Header: h.Header{h.UserHeader: "rival", "Arcs-Action": "takeover"}})
	awaitEnd()
	expectHolders(t, site.api, "seats", "rival")
}

// touchyProxy takes the app out of service at its first failure.
func touchyProxy(app *streamApp) string {
	return app.proxy() + " {\nfail_duration 1h\nmax_fails 1\n}\n"
}

func TestRequestCutBeforeItsReplyIsRefused(t *testing.T) {
	t.Parallel()
	app := newStreamApp(t)
	site := startStreamSite(t, "header X-Earlier kept\n"+gate("seats 1")+gate("desks 1")+"encode gzip\n"+touchyProxy(app))
	for _, client := range site.clients {
		for _, call := range []h.Call{h.End(client.user), h.Release(client.user, "seats"), h.Release(client.user, "desks")} {
			stalled, uploader := io.Pipe()
			// More than any buffer on the way holds back, so that it reaches the app.
			upload := io.MultiReader(strings.NewReader(strings.Repeat("x", 64<<10)), stalled)
			for _, r := range []*http.Request{
				client.request(http.MethodGet, "/slow", nil),
				// The app's header has arrived, and encode is holding it back.
				client.request(http.MethodGet, "/slow?header", nil),
				client.request(http.MethodPost, "/slow", strings.NewReader("text=draft")),
				client.request(http.MethodPost, "/slow", upload),
			} {
				slow := app.hold(client, r)
				site.api.Expect(1, call)
				reply := slow.reply()
				reply.whole(full)
				if reply.Header.Get("X-Earlier") != "kept" || reply.Header.Get("Set-Cookie") != "" {
					t.Errorf("%s: the refusal has the headers %v", reply.name, reply.Header)
				}
			}
			uploader.Close()
		}
		client.get("/").whole(admitted)
		site.api.Expect(1, h.End(client.user))
	}
}

func TestRequestCutBeforeItsReplyReachesHandleErrors(t *testing.T) {
	t.Parallel()
	app := newStreamApp(t)
	errorPages := proxyTo(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "own page", full) })
	site := startStreamSite(t, gate("seats 1", "page off")+app.proxy(), "handle_errors {", errorPages, "}")
	for _, client := range site.clients {
		for method, form := range map[string]string{http.MethodGet: "", http.MethodPost: "text=draft"} {
			slow := app.hold(client, client.request(method, "/slow", strings.NewReader(form)))
			site.api.Expect(1, h.End(client.user))
			expectMention(t, slow.reply().whole(full), "own page")
		}
	}
}

type endlessSource struct{}

func (endlessSource) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessUploadIsCut(t *testing.T) {
	t.Parallel()
	app := newStreamApp(t)
	site := startStreamSite(t, gate("seats 1")+touchyProxy(app))
	for _, client := range site.clients {
		slow := app.hold(client, client.request(http.MethodPost, "/slow", endlessSource{}))
		site.api.Expect(1, h.End(client.user))
		// A client that is still sending may notice the closed connection first.
		if reply := slow.reply(); reply.err == nil {
			reply.expectStatus(full)
		} else {
			reply.expectBroken()
		}
	}
	site.Expect(admitted, h.Visit("next", "/"))
}

func TestReplyCutMidwayIsBrokenOff(t *testing.T) {
	t.Parallel()
	app, root := newStreamApp(t), t.TempDir()
	app.HandleFunc("/flood", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, endlessSource{}) // It ends with an error.
	})
	large := filepath.Join(root, "large")
	h.Check(t, os.WriteFile(large, nil, 0o600))
	h.Check(t, os.Truncate(large, 256<<20))
	site := startStreamSite(t, gate("seats 1")+fmt.Sprintf(
		"encode /partial gzip\nhandle /large {\nroot `%s`\nfile_server\n}\n%s", root, touchyProxy(app)), "log")

	for _, client := range site.clients {
		for _, path := range []string{"/partial", "/flood", "/large"} {
			reply := client.get(path + "?" + client.user).expectStatus(admitted)
			site.api.Expect(1, h.End(client.user))
			// A request is logged when it ends, which must not wait for the reader.
			site.AwaitLog("handled request", path+"?"+client.user)
			reply.expectBroken()
		}
	}
	site.Expect(admitted, h.Visit("next", "/"))
}

func TestFastCGIRequestIsCut(t *testing.T) {
	t.Parallel()
	app := newStreamApp(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer listener.Close()
	go fcgi.Serve(listener, app) //nolint:errcheck // It ends with the listener.
	site := startStreamSite(t, gate("seats 1")+fmt.Sprintf("reverse_proxy %s {\ntransport fastcgi\n}", listener.Addr()))

	// Caddy's FastCGI client cannot be interrupted, and over HTTP/3 nor can a handler that is not writing.
	for _, client := range site.clients[:2] {
		slow := app.slow(client)
		site.api.Expect(1, h.End(client.user))
		slow.reply().expectBroken()
		close(slow.resume)
	}
}
