package api

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func (*testApp) Running() context.Context { return context.Background() }

// pipes is a listener that works on a fake clock.
type pipes struct {
	net.Listener
	dialled chan net.Conn
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.dialled; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p.dialled)
	return nil
}

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p.dialled <- server
	return client, nil
}

// Caddy reads the body ahead for {http.request.body}, in a matcher or a log.
func TestAWaitLastsThoughItsBodyWasReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler, _ := newHandler(t, "", &host.Application{ID: "app"})
		expect(t, handler, call{path: "/app"}, 200, "1")
		server := http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body, r.RemoteAddr = io.NopCloser(bytes.NewReader(body)), "127.0.0.1:1234"
			_ = handler.ServeHTTP(w, caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, new(caddyhttp.Server)), nil)
		})}
		listener := pipes{dialled: make(chan net.Conn)}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()

		client, began := http.Client{Transport: &http.Transport{DialContext: listener.dial}}, time.Now()
		reply, err := client.Post("http://localhost/app", "application/x-www-form-urlencoded", strings.NewReader("Method=Requests&UserID=alice&Wait=100"))
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		if took := time.Since(began); reply.StatusCode != http.StatusOK || took < 100*time.Second {
			t.Errorf("got %s after %v on the fake clock", reply.Status, took)
		}
	})
}
