package stores

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/metrics"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/streams"
)

func seatsSite(capacity int) string {
	return h.SiteWithAPI(h.RefusingGate(fmt.Sprint("seats ", capacity)) + "respond ok")
}

func TestReloadsKeepHoldersAndApplyLimits(t *testing.T) {
	t.Parallel()
	server := h.Start(t, seatsSite(2))
	api := server.API("/default")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	api.Expect(1, h.Begin("program", "600"), h.Bind("program", "doc", "").WithData("draft"))
	before := api.Info()

	h.Check(t, server.Reload(seatsSite(2)))
	h.ExpectUnchanged(t, api, before)
	server.Expect(h.Full, h.Visit("carol", "/"))

	h.ExpectError(t, server.Reload(h.SiteWithAPI(h.RefusingGate("seats 9", "application Undeclared"))), "Undeclared")
	h.ExpectUnchanged(t, api, before)
	server.Expect(h.Full, h.Visit("carol", "/"))

	h.Check(t, server.Reload(seatsSite(1)))
	h.ExpectUnchanged(t, api, before)
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	api.Expect(1, h.End("bob"))
	server.Expect(h.Full, h.Visit("carol", "/"))

	before = api.Info()
	h.Check(t, server.Reload(seatsSite(3)))
	h.ExpectUnchanged(t, api, before)
	server.Expect(h.Admitted, h.Visit("carol", "/"))
	server.Expect(h.Admitted, h.Visit("dave", "/"))
	server.Expect(h.Full, h.Visit("erin", "/"))
}

// A port that is taken fails a reload last of all, when apps may have started.
func TestReloadThatFailsToStartChangesNothing(t *testing.T) {
	t.Parallel()
	server := h.Start(t, seatsSite(1))
	api := server.API("/default")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	before := api.Info()

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer taken.Close()
	config := h.Global("application default {\nmax_users 1\n}") + seatsSite(9) +
		fmt.Sprintf("http://%s {\nbind 127.0.0.1\n}\n", taken.Addr())
	// Caddy starts apps in random order.
	for range 4 {
		h.ExpectError(t, server.Reload(config), taken.Addr().String())
		h.ExpectUnchanged(t, api, before)
		server.Expect(h.Full, h.Visit("bob", "/"))
		api.Expect(1, h.Begin("program", ""), h.End("program"))
	}
}

// Caddy sets up a config loader after it has announced that the apps have started.
func TestReloadThatFailsAfterStartingChangesNothing(t *testing.T) {
	t.Parallel()
	config := func(capacity int) string { return metrics.Site(h.Gate(fmt.Sprint("seats ", capacity), "fail_open")) }
	server := h.Start(t, config(1))
	api := server.API("/default")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Full, h.Visit("bob", "/"))
	before := api.Info()

	broken := `{"admin":{"config":{"load":{"module":"missing"}}},` + strings.TrimPrefix(server.Adapt(config(3)), "{")
	h.ExpectError(t, server.Reload(broken), "config loader")
	// Each request has a new connection, so a listener that the failed config had left behind would get some.
	for range 20 {
		h.ExpectStanding(t, server.Expect(h.Full, h.AsJSON(h.Visit("bob", "/")).With("Connection", "close")), "waiting", 1)
	}
	h.ExpectUnchanged(t, api, before)
	h.Eventually(t, "only the failed config's admin endpoint is left", func() bool { return len(server.Log("stopped previous server")) == 1 })
	metrics.Expect(t, server, metrics.Samples{"capacity default seats": 1, "holders default seats": 1, "waiting default seats": 1})

	h.Check(t, server.Reload(config(2)))
	h.Eventually(t, "bob gets the new seat", func() bool { return h.Enters(t, server, "bob") })
}

func TestChangedKeyFileNeedsAForcedReload(t *testing.T) {
	t.Parallel()
	config := h.Global("application default {\napi_key {file.key}\n}") + h.Site("arcs_api")
	server := h.New(t, config)
	write := func(name, text string) {
		h.Check(t, os.WriteFile(filepath.Join(server.Dir, name), []byte(text), 0o600))
	}
	call := func(key string) h.Request {
		return server.API("/default").Request(h.Begin("ann", "")).With("Authorization", "Bearer "+key).With("Connection", "close")
	}
	reload := func(flags ...string) {
		_, err := server.Run(append([]string{"reload", "--config", "Caddyfile"}, flags...)...)
		h.Check(t, err)
	}
	write("key", "old")
	write("Caddyfile", config)
	server.Start()

	write("key", "new")
	reload()
	server.Expect(http.StatusOK, call("old"))
	reload("--force")
	h.Eventually(t, "the old key is refused", func() bool {
		reply, err := server.TrySend(call("old"))
		return err == nil && reply.Status == http.StatusUnauthorized
	})
}

func TestNewThresholdReachesAHolderAtItsNextRequest(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 2", "threshold 1h")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.Check(t, server.Reload(h.SiteWithAPI(h.RefusingGate("seats 2", "threshold 500ms")+"respond ok")))

	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.Eventually(t, "carol gets a seat", func() bool { return h.Enters(t, server, "carol") })
	h.ExpectHolders(t, api.Info(), "seats", "alice", "carol")
}

func TestReloadUnderLoadFailsNoCall(t *testing.T) {
	t.Parallel()
	server := h.Start(t, seatsSite(1))
	api := server.API("/default")
	api.Expect(1, h.Begin("program", ""))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	result := make(chan error, 1)
	go func() {
		for ctx.Err() == nil {
			for _, request := range []h.Request{h.Visit("alice", "/"), api.Request(h.Bind("program", "doc", ""))} {
				// Caddy closes idle connections at a reload, so only replies are judged.
				if reply, err := server.TrySend(request); err == nil && reply.Body != "ok" && reply.Body != "1" {
					result <- fmt.Errorf("%s during a reload: got %v", request.Path, reply)
					return
				}
			}
		}
		result <- nil
	}()
	for range 4 {
		h.Check(t, server.Reload(seatsSite(1)))
	}
	stop()
	h.Check(t, <-result)
	h.ExpectHolders(t, api.Info(), "doc", "program")
}

// openSocket connects to EchoSocket, and returns a wait for the server's close.
func openSocket(t *testing.T, server *h.Server, user string) (awaitClose func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), h.Patience)
	t.Cleanup(cancel)
	options := &websocket.DialOptions{HTTPHeader: http.Header{h.UserHeader: {user}}}
	socket, _, err := websocket.Dial(ctx, server.URL+"/socket", options) //nolint:bodyclose // The socket owns the body.
	h.Check(t, err)
	h.Check(t, socket.Write(ctx, websocket.MessageText, []byte("hello")))
	if _, echo, err := socket.Read(ctx); err != nil || string(echo) != "hello" {
		t.Fatalf("got the echo %q (error: %v)", echo, err)
	}

	closed := make(chan error, 1)
	go func() {
		_, _, err := socket.Read(ctx)
		closed <- err
	}()
	return func() {
		t.Helper()
		if err := <-closed; err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the socket stayed open (error: %v)", err)
		}
	}
}

func TestDroppedWebSocketsFreeNoSeat(t *testing.T) {
	t.Parallel()
	config := h.SiteWithAPI(h.RefusingGate("seats 1") + h.ProxyTo(t, streams.EchoSocket))
	server := h.Start(t, config)
	for _, drop := range []func(){
		func() { h.Check(t, server.Reload(config)) },
		func() { server.Stop(); server.Start() },
	} {
		awaitClose := openSocket(t, server, "alice")
		drop()
		awaitClose()
		server.Expect(h.Full, h.Visit("bob", "/"))
		h.ExpectHolders(t, server.API("/default").Info(), "seats", "alice")
	}
}
