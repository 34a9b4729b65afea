package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http/httputil"
	"strconv"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// exchange is a prebuilt request, and the body that must come back with 200.
type exchange struct {
	request, want []byte
	// refused says that the reply must be a 429 instead, with want somewhere in its body.
	refused bool
	// succeeds, if set, is how many JSON results of 1 the body must have, instead of want.
	succeeds int
}

// longestReply bounds a reply's body. The waiting page is the longest.
const longestReply = 64 << 10

func newExchange(s *session, server *harness.Server, r harness.Request, want string) exchange {
	request, err := r.HTTP(server.URL)
	harness.Check(s, err)
	var raw bytes.Buffer
	harness.Check(s, request.Write(&raw))
	return exchange{request: raw.Bytes(), want: []byte(want)}
}

// httpCase gives each of n clients a script to repeat.
func httpCase(name string, server *harness.Server, n int, script func(client int) []exchange) *benchCase {
	c := &benchCase{name: name, pids: []int{server.PID()}}
	for i := range n {
		c.clients = append(c.clients, &httpClient{addr: server.Addr, script: script(i)})
	}
	return c
}

// playOnce runs each client's script once, to set a server up.
func playOnce(s *session, server *harness.Server, n int, script func(client int) []exchange) {
	harness.Check(s, inParallel(n, func(i int) error {
		c := &httpClient{addr: server.Addr, script: script(i)}
		if err := c.connect(time.Now().Add(stallLimit + time.Duration(len(c.script))*time.Second)); err != nil {
			return err
		}
		defer c.close()
		for range c.script {
			if err := c.call(); err != nil {
				return err
			}
		}
		return nil
	}))
}

// httpClient repeats a script on one connection. It shares the machine with
// the server, so it avoids net/http, whose cost would pull every ratio towards 1.
type httpClient struct {
	addr   string
	script []exchange
	// next is kept between rounds, since a script may stop after a Bind.
	next   int
	conn   net.Conn
	reader *bufio.Reader
	chunks bytes.Buffer
}

func (c *httpClient) connect(deadline time.Time) (err error) {
	if c.conn, err = net.Dial("tcp", c.addr); err != nil {
		return err
	}
	c.reader = bufio.NewReaderSize(c.conn, longestReply)
	return c.conn.SetDeadline(deadline)
}

func (c *httpClient) close() { c.conn.Close() }

func (c *httpClient) call() error {
	e := c.script[c.next]
	c.next = (c.next + 1) % len(c.script)
	if _, err := c.conn.Write(e.request); err != nil {
		return err
	}
	status, matches := "HTTP/1.1 200 ", bytes.Equal
	if e.refused {
		status, matches = "HTTP/1.1 429 ", bytes.Contains
	}
	if e.succeeds > 0 {
		matches = func(body, _ []byte) bool { return bytes.Count(body, []byte(`"Success":1`)) == e.succeeds }
	}
	body, err := c.readReply(status)
	if err != nil {
		return fmt.Errorf("%q: %w", e.request, err)
	}
	if !matches(body, e.want) {
		return fmt.Errorf("%q: got %q, want %q", e.request, body, e.want)
	}
	return nil
}

// readReply returns the body of a reply with this status line, valid until the next read.
func (c *httpClient) readReply(status string) ([]byte, error) {
	line, err := c.reader.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(line, []byte(status)) {
		return nil, fmt.Errorf("got %q", line)
	}
	length := -1
	for len(line) > len("\r\n") {
		if line, err = c.reader.ReadSlice('\n'); err != nil {
			return nil, err
		}
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length:")); ok {
			if length, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return nil, err
			}
		}
	}
	if length < 0 {
		return c.readChunks()
	}
	body, err := c.reader.Peek(length)
	if err != nil {
		return nil, err
	}
	_, err = c.reader.Discard(length)
	return body, err
}

func (c *httpClient) readChunks() ([]byte, error) {
	c.chunks.Reset()
	if _, err := c.chunks.ReadFrom(httputil.NewChunkedReader(c.reader)); err != nil {
		return nil, err
	}
	_, err := c.reader.Discard(len("\r\n"))
	return c.chunks.Bytes(), err
}
