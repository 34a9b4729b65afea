package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// arrayNetwork counts the arrays that it carries, and loses the reply to every fifth.
type arrayNetwork struct {
	http.Transport
	arrays, refused atomic.Int32
}

func (n *arrayNetwork) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(body))
	response, err := n.Transport.RoundTrip(request)
	switch {
	case err != nil || body[0] != '[':
	case response.StatusCode == http.StatusBadRequest:
		n.refused.Add(1)
	case n.arrays.Add(1)%5 == 0:
		response.Body.Close()
		return nil, errors.New("the connection broke")
	}
	return response, err
}

func TestClientSharesRequestsAmongUnrulyCallers(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "")
	network := &arrayNetwork{Transport: http.Transport{MaxIdleConnsPerHost: 64}}
	defer network.CloseIdleConnections()
	api.Expect(1, h.Begin("holder", ""), h.Bind("holder", "taken", ""))

	// Each of these makes a round of calls, and returns whatever it did not expect.
	works := func(s *client.Session) error {
		lease, err := s.Acquire(t.Context(), s.User(), client.Options{})
		if err != nil {
			return err
		}
		// The server would refuse this if the lease had been given another caller's fence.
		return errors.Join(lease.Save(t.Context(), "state", ""), lease.Release(t.Context()))
	}
	errs := func(s *client.Session) error {
		_, err := s.Acquire(t.Context(), "control\x01character", client.Options{})
		if status, ok := errors.AsType[*client.StatusError](err); !ok || status.Status != http.StatusBadRequest {
			return fmt.Errorf("a bad call gave %w", err)
		}
		return nil
	}
	waits := func(s *client.Session) error {
		if _, err := s.Acquire(t.Context(), "taken", client.Options{Wait: 20 * time.Millisecond}); !errors.Is(err, client.ErrFull) {
			return fmt.Errorf("a wait gave %w", err)
		}
		return nil
	}

	var callers sync.WaitGroup
	deadline := time.Now().Add(h.Patience)
	enough := func() bool { return network.arrays.Load() >= 100 && network.refused.Load() >= 5 }
	for i := range 24 {
		session, err := client.Begin(t.Context(), client.Config{URL: server.URL + "/default", Threshold: h.Patience, Transport: network})
		h.Check(t, err)
		t.Cleanup(func() { _ = session.End(t.Context()) })
		round := []func(*client.Session) error{errs, waits, works}[min(i, 2)]
		callers.Go(func() {
			for !enough() && time.Now().Before(deadline) {
				if err := round(session); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	if !enough() {
		t.Errorf("only %d arrays were answered, and %d refused", network.arrays.Load(), network.refused.Load())
	}
	if left := api.Info().Bindings; len(left) != 1 {
		t.Errorf("these are still held: %v", left)
	}
}

func TestClientConfirmsManyLeases(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "")
	session, err := client.Begin(t.Context(), client.Config{URL: server.URL + "/default", Threshold: 10 * time.Second})
	h.Check(t, err)
	needs := make([]client.Need, 150)
	for i := range needs {
		needs[i].Resource = fmt.Sprint("r", i)
	}
	group, err := session.AcquireAll(t.Context(), 0, needs...)
	h.Check(t, err)
	acquired := time.Now()
	h.Eventually(t, "every lease is confirmed", func() bool { return 10*time.Second-group.Remaining() < time.Since(acquired)-time.Second })
	h.Check(t, group.Release(t.Context()))
	expectCause(t, context.Cause(group.Context()), client.ErrReleased)
	h.ExpectRows(t, api.Info(), session.User()+"|10")
	h.Check(t, session.End(t.Context()))
}
