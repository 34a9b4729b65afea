//go:build ci && unix && !race

package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestARequestOutlivesAReloadToNewStoreSettings(t *testing.T) {
	const threshold = 2 * time.Second
	onEachStore(t, func(t *testing.T, db database) {
		arrived, finished := make(chan struct{}), make(chan struct{})
		app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				close(arrived)
				<-finished
			}
		}))
		defer app.Close()
		finish := sync.OnceFunc(func() { close(finished) })
		defer finish()
		// Each network gives the store other addresses.
		config := func() string {
			return h.Global(db.directive(startNetwork(t, db.addresses()).addresses, "moved")) +
				h.Site(h.Gate("seats 1", fmt.Sprint("threshold ", threshold), "when_full refuse")+"reverse_proxy "+app.URL)
		}
		server := h.New(t, config())
		server.Program = []string{binary(t)}
		server.Start()
		h.Eventually(t, "alice gets the seat", func() bool { return server.Send(h.Visit("alice", "/")).Status == admitted })

		status := make(chan int, 1)
		go func() {
			reply, _ := server.TrySend(h.Visit("alice", "/slow")) // A failure shows as the status 0.
			status <- reply.Status
		}()
		select {
		case <-arrived:
		case got := <-status:
			t.Fatalf("the slow request got %d", got)
		}
		h.Check(t, server.Reload(config()))
		time.Sleep(2 * threshold)
		server.Expect(full, h.Visit("bob", "/"))
		finish()
		if got := <-status; got != admitted {
			t.Errorf("the slow request got %d", got)
		}
		h.Eventually(t, "bob gets the seat", func() bool { return server.Send(h.Visit("bob", "/")).Status == admitted })
	})
}
