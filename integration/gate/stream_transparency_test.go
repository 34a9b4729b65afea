package gate

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/streams"
)

// twoGates puts one watched request inside another.
var twoGates = h.RefusingGate("seats 3") + h.RefusingGate("desks 3")

func TestGatesPassRepliesUnchanged(t *testing.T) {
	t.Parallel()
	app, root := streams.NewApp(t), t.TempDir()
	page := strings.Repeat("a line of text\n", 100_000)
	h.Check(t, os.WriteFile(filepath.Join(root, "file"), []byte(page), 0o600))
	app.HandleFunc("/encoded", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	app.HandleFunc("/crash", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	app.HandleFunc("/extras", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "</style.css>; rel=preload")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "Sum")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "body")
		w.Header().Set("Sum", "42")
	})
	site := streams.StartSite(t, twoGates+fmt.Sprintf("encode /encoded gzip\nhandle /file {\nroot `%s`\nfile_server\n}\n%s", root, app.Proxy()),
		"log", "handle_errors {", `respond "own page for {arcs.user}"`, "}")

	for _, client := range site.Clients {
		client.Get("/partial").ExpectStatus(h.Admitted).ExpectNext("part")
		if client.Get("/file").Whole(h.Admitted) != page {
			t.Errorf("%s: the file was changed", client.User)
		}
		if reply := client.Get("/encoded"); reply.Whole(h.Admitted) != page || !reply.Uncompressed {
			t.Errorf("%s: the page was changed, or not compressed", client.User)
		}
		h.ExpectMention(t, client.Get("/crash").Whole(http.StatusBadGateway), "own page for "+client.User)

		var hinted atomic.Bool
		r := client.Request(http.MethodGet, "/extras?"+client.User, nil)
		reply := client.Start(r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
				hinted.Store(status == http.StatusEarlyHints && header.Get("Link") != "")
				return nil
			},
		})))()
		if body := reply.Whole(http.StatusCreated); body != "body" || !hinted.Load() || reply.Trailer.Get("Sum") != "42" {
			t.Errorf("%s: got %q, hints %v and the trailers %v", client.User, body, hinted.Load(), reply.Trailer)
		}
		site.AwaitLog("handled request", "/extras?"+client.User, `"status":201`, `"size":4`)
	}
}

func TestGatesPassRequestsUnchanged(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	app.HandleFunc("/upload", func(w http.ResponseWriter, r *http.Request) {
		sum := sha256.New()
		_, err := io.Copy(sum, r.Body)
		fmt.Fprintf(w, "%x %v %s", sum.Sum(nil), err, r.Trailer.Get("Signed"))
	})
	app.HandleFunc("/placeholders", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // The client checks it.
		fmt.Fprintf(w, "%s, %s", r.Header.Get("X-Seen"), body)
	})
	site := streams.StartSite(t, twoGates+
		"route /placeholders {\nmethod PUT\nrequest_header X-Seen \"{method} {http.request.body}\"\n}\n"+app.Proxy())
	large := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large) // It cannot fail.

	for _, client := range site.Clients {
		r, want := client.Request(http.MethodPost, "/upload", bytes.NewReader(large)), fmt.Sprintf("%x <nil> ", sha256.Sum256(large))
		// Caddy itself drops a request's trailers over HTTP/3.
		if client.Version < 3 {
			r.ContentLength, r.Trailer, want = -1, http.Header{"Signed": {"yes"}}, want+"yes"
		}
		h.ExpectMention(t, client.Start(r)().Whole(h.Admitted), want)

		r = client.Request(http.MethodPost, "/placeholders", strings.NewReader("text"))
		h.ExpectMention(t, client.Start(r)().Whole(h.Admitted), "PUT text, text")
	}
}

func TestGatesPassFullDuplex(t *testing.T) {
	t.Parallel()
	// The app sends back each line as it comes.
	server := h.Start(t, "{\nservers {\nenable_full_duplex\n}\n}\n"+h.Site(twoGates+h.ProxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		if err := http.NewResponseController(w).EnableFullDuplex(); err != nil {
			t.Error(err)
		}
		for lines := bufio.NewScanner(r.Body); lines.Scan(); {
			streams.SendNow(w, lines.Text())
		}
	})))
	client := streams.NewClient(t, "alice", 1, server.URL, &http.Transport{DisableKeepAlives: true})
	upload, uploader := io.Pipe()
	defer uploader.Close()
	reply := client.Start(client.Request(http.MethodPost, "/", upload))
	for _, line := range []string{"one", "two"} {
		fmt.Fprintln(uploader, line)
		reply().ExpectStatus(h.Admitted).ExpectNext(line)
	}
	uploader.Close()
	reply().Whole(h.Admitted)
}

// tunnelEnd is one end of an upgraded connection.
type tunnelEnd struct {
	*net.TCPConn
	reader *bufio.Reader
}

// expectRest reads until the other end stops sending.
func (e tunnelEnd) expectRest(t *testing.T, want string) {
	t.Helper()
	if got, err := io.ReadAll(e.reader); err != nil || string(got) != want {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
}

func (e tunnelEnd) sendLast(t *testing.T, text string) {
	t.Helper()
	_, err := io.WriteString(e, text)
	h.Check(t, errors.Join(err, e.CloseWrite()))
}

// startTunnels returns a way to open a tunnel as alice, who sends "early " with the request.
func startTunnels(t *testing.T, gates string) (server *h.Server, open func() (client, app tunnelEnd)) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	h.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	h.Check(t, listener.SetDeadline(time.Now().Add(h.Patience)))
	server, _ = h.StartSite(t, gates+"reverse_proxy "+listener.Addr().String())
	end := func(conn net.Conn, err error) tunnelEnd {
		h.Check(t, err)
		t.Cleanup(func() { conn.Close() })
		h.Check(t, conn.SetDeadline(time.Now().Add(h.Patience)))
		return tunnelEnd{conn.(*net.TCPConn), bufio.NewReader(conn)}
	}
	return server, func() (client, app tunnelEnd) {
		const upgrade = "Connection: Upgrade\r\nUpgrade: tunnel\r\n\r\n"
		client = end(net.Dial("tcp", server.Addr))
		fmt.Fprint(client, "GET / HTTP/1.1\r\nHost: app\r\nX-User: alice\r\n"+upgrade+"early ")
		app = end(listener.Accept())
		_, err := http.ReadRequest(app.reader)
		h.Check(t, err)
		fmt.Fprint(app, "HTTP/1.1 101 Switching Protocols\r\n"+upgrade)
		_, err = http.ReadResponse(client.reader, nil) //nolint:bodyclose // It has no body.
		h.Check(t, err)
		return client, app
	}
}

func TestGatesPassHalfCloses(t *testing.T) {
	t.Parallel()
	_, open := startTunnels(t, twoGates)
	client, app := open()
	client.sendLast(t, "question")
	app.expectRest(t, "early question")
	app.sendLast(t, "answer")
	client.expectRest(t, "answer")

	client, app = open()
	app.sendLast(t, "greeting")
	client.expectRest(t, "greeting")
	client.sendLast(t, "thanks")
	app.expectRest(t, "early thanks")
}

func TestHalfClosedTunnelsAreCut(t *testing.T) {
	t.Parallel()
	server, open := startTunnels(t, twoGates)
	listener, waitingApp := open()
	listener.sendLast(t, "question")
	waitingApp.expectRest(t, "early question")
	talker, listeningApp := open()
	listeningApp.sendLast(t, "greeting")
	talker.expectRest(t, "greeting")

	server.API("/default").Expect(1, h.End("alice"))
	listener.expectRest(t, "")
	listeningApp.expectRest(t, "early ")
	h.Eventually(t, "the client can send no more", func() bool {
		_, err := io.WriteString(talker, "more")
		return err != nil
	})
}
