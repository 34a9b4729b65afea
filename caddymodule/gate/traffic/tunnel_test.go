package traffic

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// upgraded is an app that accepts any upgrade, as Caddy's proxy does.
func upgraded(talk func(net.Conn, *bufio.ReadWriter) error) caddyhttp.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) error {
		w.WriteHeader(http.StatusSwitchingProtocols)
		conn, buffers, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return err
		}
		defer conn.Close()
		return talk(conn, buffers)
	}
}

// echoByProxy and echoByBuffer are the two ways to get at early bytes.
func echoByProxy(conn net.Conn, buffers *bufio.ReadWriter) error {
	early, _ := buffers.Peek(buffers.Reader.Buffered())
	_, err := io.Copy(conn, io.MultiReader(bytes.NewReader(early), conn))
	return err
}

func echoByBuffer(conn net.Conn, buffers *bufio.ReadWriter) error {
	_, err := io.Copy(conn, buffers.Reader)
	return err
}

// step is something that a client sends, and whether it counts on a WebSocket.
type step struct {
	bytes []byte
	data  bool
}

var (
	long         = frame(binaryFrame, 70_000)
	conversation = []step{
		{frame(pingFrame, 5)[:3], false},
		{frame(pingFrame, 5)[3:], false},
		{frame(textFrame, 5), true},
		{frame(pongFrame, 125), false},
		{long[:100], true},
		{long[100:50_000], true},
		{long[50_000:], true},
		{frame(closeFrame, 2), false},
	}
)

func expectEcho(t *testing.T, reader io.Reader, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(reader, got); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got the echo %.20x and %v, want %.20x", got, err, want)
	}
}

func TestHeardOnAnUpgrade(t *testing.T) {
	for _, echo := range []func(net.Conn, *bufio.ReadWriter) error{echoByProxy, echoByBuffer} {
		for protocol, websocket := range map[string]bool{"WebSocket": true, "tcp": false} {
			// The conversation starts with a ping, or with the text after it.
			for _, steps := range [][]step{conversation, conversation[2:]} {
				outer, inner := newWatched(), newWatched()
				conn, reader := plainHTTP1.serve(t, outer.before(inner.before(upgraded(echo)))).upgrade(protocol, steps[0].bytes)
				for n, step := range steps {
					if n > 0 {
						check(t, write(conn, string(step.bytes)))
					}
					expectEcho(t, reader, step.bytes)
					for _, x := range []*watched{outer, inner} {
						if heard := x.heards.Swap(0) > 0; heard != (step.data || !websocket) {
							t.Errorf("%s, step %d: heard is %v", protocol, n, heard)
						}
					}
				}
				conn.Close()
				outer.expect(t, nil, "101", "streaming")
				inner.expect(t, nil, "101", "streaming")
			}
		}
	}
}

// A server offers extended CONNECT only by an environment variable, so these
// requests are made up. The tests of the built binary send real ones.
func TestHeardOnExtendedConnect(t *testing.T) {
	for _, c := range []struct {
		major         int
		proto, header string
		websocket     bool
	}{{2, "HTTP/2.0", "websocket", true}, {3, "websocket", "", true}, {2, "HTTP/2.0", "", false}} {
		var sent bytes.Buffer
		r := httptest.NewRequest(http.MethodGet, "/", &sent)
		r.Method, r.ProtoMajor, r.Proto, r.Header[":protocol"] = http.MethodConnect, c.major, c.proto, []string{c.header}
		x := newWatched()
		check(t, x.before(func(w http.ResponseWriter, r *http.Request) error {
			w.WriteHeader(http.StatusOK)
			for n, step := range conversation {
				sent.Write(step.bytes)
				expectEcho(t, r.Body, step.bytes)
				if heard := x.heards.Swap(0) > 0; heard != (step.data || !c.websocket) {
					t.Errorf("%+v, step %d: heard is %v", c, n, heard)
				}
			}
			return nil
		})(httptest.NewRecorder(), r))
		x.expect(t, nil, "200", "streaming")
	}
}

func TestTunnelThatOutlivesServe(t *testing.T) {
	x, hijacked := newWatched(), make(chan net.Conn, 1)
	client, _ := plainHTTP1.serve(t, x.before(func(w http.ResponseWriter, _ *http.Request) error {
		conn, buffers, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return err
		}
		hijacked <- conn
		return errors.Join(write(buffers, "HTTP/1.1 101 Switching Protocols\r\n\r\n"), buffers.Flush())
	})).upgrade("tcp", nil)
	x.expect(t, nil, "101", "streaming")
	conn := await(t, hijacked)
	defer conn.Close()
	x.Cut()
	check(t, write(client, "late"))
	expectEcho(t, conn, []byte("late"))
	if x.heards.Load() != 0 {
		t.Error("Heard was called after Serve returned")
	}
}

func TestHalfClose(t *testing.T) {
	x := newWatched()
	conn, reader := plainHTTP1.serve(t, x.before(upgraded(func(conn net.Conn, _ *bufio.ReadWriter) error {
		check(t, conn.(halfCloser).CloseWrite())
		expectEcho(t, conn, []byte("after"))
		return nil
	}))).upgrade("tcp", nil)
	if _, err := reader.ReadByte(); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want the end", err)
	}
	check(t, write(conn, "after"))
	x.expect(t, nil, "101", "streaming")
}

func TestNoHalfCloseWhereTheServerHasNone(t *testing.T) {
	x := newWatched()
	gate := x.before(upgraded(func(conn net.Conn, _ *bufio.ReadWriter) error {
		if _, ok := conn.(halfCloser); ok {
			return errors.New("the connection offers CloseWrite")
		}
		return nil
	}))
	plainHTTP1.serve(t, func(w http.ResponseWriter, r *http.Request) error {
		return gate(caddyhttp.NewResponseRecorder(w, nil, nil), r)
	}).upgrade("tcp", nil)
	x.expect(t, nil, "101", "streaming")
}

func TestCutTunnel(t *testing.T) {
	for name, talk := range map[string]func(net.Conn, *bufio.ReadWriter) error{
		"quiet": echoByProxy,
		"half-closed": func(conn net.Conn, buffers *bufio.ReadWriter) error {
			return errors.Join(conn.(halfCloser).CloseWrite(), echoByProxy(conn, buffers))
		},
		"stalled": func(conn net.Conn, _ *bufio.ReadWriter) error {
			_, err := io.Copy(conn, endless{})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			x := newWatched()
			_, reader := plainHTTP1.serve(t, x.before(upgraded(talk))).upgrade("websocket", nil)
			x.cutSoon()
			x.expect(t, nil, "101", "streaming")
			if _, err := io.Copy(io.Discard, reader); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error("the connection stayed open")
			}
		})
	}
}
