package api

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// cappedServer serves the API at /default, and a gate with a queue everywhere else.
type cappedServer struct {
	*h.Server
	t   *testing.T
	api h.API
}

// startCapped fails the test if the server's resident memory ever passes the cap.
func startCapped(t *testing.T, capMiB int, env ...string) cappedServer {
	t.Helper()
	server := h.New(t, h.Site("arcs_api /default*\narcs_dashboard /dashboard\narcs_gate seats 1 {\nuser {header.X-User}\n}\nrespond app"))
	server.Env = append(server.Env, "GOMAXPROCS=2") // Each core decodes a large body.
	server.Env = append(server.Env, env...)
	server.Start()
	if h.UnderRaceDetector() {
		capMiB *= 6
	}
	t.Cleanup(func() {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
		h.Check(t, err)
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var peakKiB int
		_, err = fmt.Sscan(peak, &peakKiB)
		h.Check(t, err)
		if t.Logf("peak memory: %d MiB of %d", peakKiB>>10, capMiB); peakKiB>>10 > capMiB {
			t.Error("the server passed its memory cap")
		}
	})
	return cappedServer{server, t, server.API("/default")}
}

// succeed makes calls in arrays of the given size.
func (s cappedServer) succeed(count, perArray int, call func(n int) string) {
	s.t.Helper()
	for from := 0; from < count; from += perArray {
		size := min(perArray, count-from)
		reply := s.Expect(http.StatusOK, h.PostJSON("/default", listOf(size, func(n int) string { return call(from + n) })))
		if strings.Count(reply.Body, `"Success":1`) != size {
			s.t.Fatalf("calls from %d: %.300s", from, reply.Body)
		}
	}
}

func beginJSON(user string) string { return `{"Method":"Begin","UserID":"` + user + `"}` }

func bindJSON(user, resource, data string) string {
	return `{"Method":"Bind","Capacity":0,"UserID":"` + user + `","ResourceID":"` + resource + `","Data":"` + data + `"}`
}

// fillForReaders makes 50,000 rows, of which the first are more than a socket holds.
func (s cappedServer) fillForReaders() {
	s.succeed(5, 5, func(n int) string { return beginJSON(fmt.Sprint("u", n)) })
	s.succeed(500, 50, func(n int) string { return bindJSON("u0", fmt.Sprint("large", n), privateText(16<<10)) })
	s.succeed(49_495, 1000, func(n int) string { return bindJSON(fmt.Sprint("u", 4-n/10_000), fmt.Sprint("r", n%10_000), "") })
}

// stalled is a client that has read no more than the head of a reply.
type stalled struct {
	conn   net.Conn
	reader *bufio.Reader
	*http.Response
}

// stall sends a request line, any further headers and a body, and expects a status.
func (s cappedServer) stall(status int, addr, line, headers, body string) stalled {
	s.t.Helper()
	conn, err := net.Dial("tcp", addr)
	h.Check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	h.Check(s.t, conn.SetDeadline(time.Now().Add(h.Patience)))
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n%s\r\n%s", line, addr, headers, body)
	h.Check(s.t, err)
	c := stalled{conn: conn, reader: bufio.NewReader(conn)}
	c.Response, err = http.ReadResponse(c.reader, nil) //nolint:bodyclose // Closing would read it.
	if h.Check(s.t, err); c.StatusCode != status {
		s.t.Fatalf("%s: got %s, want %d", line, c.Status, status)
	}
	return c
}

// stallUpload returns once the server waits for a body of that length.
func (s cappedServer) stallUpload(length int) stalled {
	s.t.Helper()
	return s.stall(http.StatusContinue, s.Addr, "POST /default", fmt.Sprintf("Content-Length: %d\r\nExpect: 100-continue\r\n", length), "")
}

func (s cappedServer) stallCall(body string) stalled {
	s.t.Helper()
	return s.stall(http.StatusOK, s.Addr, "POST /default", fmt.Sprintf("Content-Type: application/json\r\nContent-Length: %d\r\n", len(body)), body)
}

func (c stalled) rest() (string, error) {
	text, err := io.ReadAll(c.Body)
	return string(text), err
}

// flood sends a request many times at once, and expects the same of each reply.
func (s cappedServer) flood(count int, r h.Request, status int, mention string) {
	var clients sync.WaitGroup
	for range count {
		clients.Go(func() {
			reply, err := s.TrySend(r)
			if reply.Status != status || !strings.Contains(reply.Body, mention) || status == http.StatusServiceUnavailable && reply.Header.Get("Retry-After") == "" {
				s.t.Errorf("got %.200v, %v; want %d with %q", reply.String(), err, status, mention)
			}
		})
	}
	clients.Wait()
}
