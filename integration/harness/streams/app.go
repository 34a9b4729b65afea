// Package streams has an app and clients for requests that stay open, such as
// WebSockets, event streams and slow uploads, over each version of HTTP.
package streams

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// EchoSocket sends back each message of a WebSocket at /socket.
func EchoSocket(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/socket" {
		return
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer socket.CloseNow() //nolint:errcheck // The peer may have closed it.
	for {
		kind, message, err := socket.Read(r.Context())
		if err != nil || socket.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

const firstEvent = "data: first\n\n"

// App is an app with sockets, event streams and slow requests.
type App struct {
	*http.ServeMux
	t *testing.T
	// Arrivals has, for each slow request, the channel that lets it finish.
	Arrivals chan chan struct{}
}

// NewApp returns an app that Proxy can start.
func NewApp(t *testing.T) *App {
	app := &App{http.NewServeMux(), t, make(chan chan struct{}, 1)}
	app.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	app.HandleFunc("/socket", EchoSocket)
	app.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		SendNow(w, firstEvent)
		<-r.Context().Done()
	})
	app.HandleFunc("/partial", func(w http.ResponseWriter, r *http.Request) {
		SendNow(w, strings.Repeat("part", 1000))
		<-r.Context().Done()
	})
	app.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "app=1")
		if r.URL.Query().Has("header") {
			SendNow(w, "")
		}
		finish := make(chan struct{})
		app.Arrivals <- finish
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			return
		}
		select {
		case <-finish:
			fmt.Fprint(w, "done")
		case <-r.Context().Done():
		}
	})
	return app
}

// SendNow writes text and flushes it.
func SendNow(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

// Proxy starts the app, and returns the directive that proxies to it.
func (a *App) Proxy() string { return h.ProxyTo(a.t, a.ServeHTTP) }

// SlowRequest is a request that has reached the app, and waits there.
type SlowRequest struct {
	Reply  func() OpenReply
	Resume chan struct{}
}

// Hold sends a request for /slow, and returns once it waits in the app.
func (a *App) Hold(c Client, r *http.Request) SlowRequest {
	a.t.Helper()
	slow := SlowRequest{Reply: c.Start(r)}
	select {
	case slow.Resume = <-a.Arrivals:
	case <-time.After(h.Patience):
		a.t.Fatalf("%s's slow request did not reach the app", c.User)
	}
	return slow
}

// Slow is Hold for a plain GET.
func (a *App) Slow(c Client) SlowRequest {
	a.t.Helper()
	return a.Hold(c, c.Request(http.MethodGet, "/slow", nil))
}

// Finish lets the app answer, and expects the whole answer.
func (s SlowRequest) Finish() {
	close(s.Resume)
	reply := s.Reply()
	reply.t.Helper()
	reply.ExpectStatus(h.Admitted).ExpectNext("done").Whole(h.Admitted)
}
