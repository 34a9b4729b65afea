package reply_test

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/traffic"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

type ignoring struct{}

func (ignoring) Answered(int) {}
func (ignoring) Streaming()   {}
func (ignoring) Heard()       {}

// An earlier gate can cut a request, from another goroutine, just as a later gate
// refuses it. Both reach through the same wrappers, which the race detector checks.
func TestReplyWhileAnEarlierGateCuts(t *testing.T) {
	for range 100 {
		var watch traffic.Watch
		var cutting sync.WaitGroup
		var buffer bytes.Buffer
		client := httptest.NewRecorder()
		w := caddyhttp.NewResponseRecorder(client, &buffer, func(int, http.Header) bool { return true })
		refuse := caddyhttp.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) error {
			cutting.Go(watch.Cut)
			http.Error(reply.Own(w), "refused", http.StatusTooManyRequests)
			return nil
		})
		func() {
			// A cut that comes once the reply has begun aborts it.
			defer func() {
				if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
					panic(p)
				}
			}()
			err := watch.Serve(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader("unread")), refuse, ignoring{})
			if err == nil && client.Body.String() != "refused\n" || err != nil && !errors.Is(err, traffic.ErrCut) {
				t.Fatalf("got the error %v and the body %q", err, client.Body)
			}
		}()
		cutting.Wait()
		if buffer.Len() > 0 {
			t.Fatalf("the recorder buffered %q", &buffer)
		}
	}
}
