package integration

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const firstEvent = "data: first\n\n"

// streamApp is an app with sockets, event streams and slow requests.
type streamApp struct {
	*http.ServeMux
	t *testing.T
	// arrivals has, for each slow request, the channel that lets it finish.
	arrivals chan chan struct{}
}

func newStreamApp(t *testing.T) *streamApp {
	app := &streamApp{http.NewServeMux(), t, make(chan chan struct{}, 1)}
	app.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	app.HandleFunc("/socket", echoSocket)
	app.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		sendNow(w, firstEvent)
		<-r.Context().Done()
	})
	app.HandleFunc("/partial", func(w http.ResponseWriter, r *http.Request) {
		sendNow(w, strings.Repeat("part", 1000))
		<-r.Context().Done()
	})
	app.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "app=1")
		if r.URL.Query().Has("header") {
			sendNow(w, "")
		}
		finish := make(chan struct{})
		app.arrivals <- finish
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

func sendNow(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

// proxy starts the app, and returns the directive that proxies to it.
func (a *streamApp) proxy() string { return proxyTo(a.t, a.ServeHTTP) }

// slowRequest is a request that has reached the app, and waits there.
type slowRequest struct {
	reply  func() openReply
	resume chan struct{}
}

func (a *streamApp) hold(c streamClient, r *http.Request) slowRequest {
	a.t.Helper()
	slow := slowRequest{reply: c.start(r)}
	select {
	case slow.resume = <-a.arrivals:
	case <-time.After(h.Patience):
		a.t.Fatalf("%s's slow request did not reach the app", c.user)
	}
	return slow
}

func (a *streamApp) slow(c streamClient) slowRequest {
	a.t.Helper()
	return a.hold(c, c.request(http.MethodGet, "/slow", nil))
}

// finish lets the app answer, and expects the whole answer.
func (s slowRequest) finish() {
	close(s.resume)
	reply := s.reply()
	reply.t.Helper()
	reply.expectStatus(admitted).expectNext("done").whole(admitted)
}
