package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
)

// anyNumber, in a request, stands for the number of the user whose turn it is.
const (
	anyNumber = 9_999_999
	anyDigits = "9999999"
	anyone    = "user-" + anyDigits
)

func userName(n int) string { return fmt.Sprintf("user-%07d", n) }

// exchange is a prebuilt request, and what must come back.
type exchange struct {
	request, want []byte
	// status is the reply's. Without one, the reply is not HTTP and is just want.
	status int
	// times is how often the body must hold want at least. With 0 it must equal want.
	times int
}

// partly accepts any body that holds what is wanted.
func (e exchange) partly() exchange {
	e.times = 1
	return e
}

// scriptClient repeats a script on one connection. It shares the machine with
// the server, so it avoids net/http, whose cost would pull every ratio towards 1.
type scriptClient struct {
	addr   string
	script []exchange
	// Each pass through the script is for the next user: from first, by step, below users.
	first, step, users int

	user, next int
	// numbers are the parts of the requests that hold the user's number.
	numbers [][]byte
	conn    net.Conn
	reader  *bufio.Reader
	body    bytes.Buffer
}

func (c *scriptClient) connect() (err error) {
	c.script = slices.Clone(c.script)
	for i := 0; c.users > 0 && i < len(c.script); i++ {
		rest := slices.Clone(c.script[i].request)
		c.script[i].request = rest
		for at := bytes.Index(rest, []byte(anyDigits)); at >= 0; at = bytes.Index(rest, []byte(anyDigits)) {
			c.numbers, rest = append(c.numbers, rest[at:at+len(anyDigits)]), rest[at+len(anyDigits):]
		}
	}
	c.become(c.first)
	c.conn, err = net.Dial("tcp", c.addr)
	c.reader = bufio.NewReaderSize(c.conn, 32<<10)
	return err
}

func (c *scriptClient) become(user int) {
	if c.user = user; user >= c.users {
		c.user = c.first
	}
	// The leading 1 pads the rest with zeros.
	digits := strconv.AppendInt(make([]byte, 0, 8), int64(anyNumber+1+c.user), 10)[1:]
	for _, number := range c.numbers {
		copy(number, digits)
	}
}

func (c *scriptClient) close() { c.conn.Close() }

func (c *scriptClient) call() error {
	e := &c.script[c.next]
	if _, err := c.conn.Write(e.request); err != nil {
		return err
	}
	status, body, err := c.readReply(e)
	if err != nil {
		return fmt.Errorf("%.400q: %w", e.request, err)
	}
	if status != e.status || e.times == 0 && !bytes.Equal(body, e.want) || e.times > 0 && bytes.Count(body, e.want) < e.times {
		return fmt.Errorf("%.400q: got %d %.400q, want %d %.400q", e.request, status, body, e.status, e.want)
	}
	if c.next = (c.next + 1) % len(c.script); c.next == 0 && c.users > c.step {
		c.become(c.user + c.step)
	}
	return nil
}

// readReply returns a body that is valid until the next read.
func (c *scriptClient) readReply(e *exchange) (status int, body []byte, err error) {
	length := len(e.want)
	if e.status != 0 {
		if status, length, err = c.readHeader(); err != nil {
			return 0, nil, err
		}
	}
	c.body.Reset()
	switch {
	case length < 0:
		if _, err = c.body.ReadFrom(httputil.NewChunkedReader(c.reader)); err == nil {
			err = skipHeader(c.reader)
		}
	case length > c.reader.Size():
		_, err = io.CopyN(&c.body, c.reader, int64(length))
	default:
		if body, err = c.reader.Peek(length); err == nil {
			_, err = c.reader.Discard(length)
		}
		return status, body, err
	}
	return status, c.body.Bytes(), err
}

// readHeader gives a length of -1 for a chunked body.
func (c *scriptClient) readHeader() (status, length int, err error) {
	const statusAt, lengthName = len("HTTP/1.1 "), "content-length:"
	line, err := c.reader.ReadSlice('\n')
	if err != nil || len(line) < statusAt+3 {
		return 0, 0, fmt.Errorf("got the status line %q: %w", line, err)
	}
	status, err = strconv.Atoi(string(line[statusAt : statusAt+3]))
	for length = -1; err == nil && len(line) > len("\r\n"); {
		line, err = c.reader.ReadSlice('\n')
		if len(line) > len(lengthName) && bytes.EqualFold(line[:len(lengthName)], []byte(lengthName)) {
			length, err = strconv.Atoi(string(bytes.TrimSpace(line[len(lengthName):])))
		}
	}
	return status, length, err
}

// skipHeader reads up to the end of the next blank line.
func skipHeader(reader *bufio.Reader) error {
	for {
		if line, err := reader.ReadSlice('\n'); err != nil || len(line) <= len("\r\n") {
			return err
		}
	}
}
