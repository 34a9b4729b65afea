package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	appPage       = "hello"
	sessionCookie = "session="
)

// startApp returns the address of an app that answers every GET with appPage.
// It parses nothing, since its cost would pull the proxies' ratios towards 1.
func (s *session) startApp() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(s, err)
	s.Cleanup(func() { listener.Close() })
	reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s", len(appPage), appPage)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func(conn net.Conn) {
				defer conn.Close()
				for reader := bufio.NewReader(conn); skipHeader(reader) == nil; {
					_, _ = conn.Write(reply) // The next read fails too.
				}
			}(conn)
		}
	}()
	return listener.Addr().String()
}

// startWhoami returns a gate's whoami option, for requests that signedIn makes.
func (s *session) startWhoami() string {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"login": %q}`, strings.TrimPrefix(r.Header.Get("Cookie"), sessionCookie))
	}))
	s.Cleanup(app.Close)
	return "whoami " + app.URL + " json login"
}

func signedIn(path string) visit {
	return func(user string) harness.Request {
		return harness.Request{Path: path, Header: harness.Header{"Cookie": sessionCookie + user}}
	}
}
