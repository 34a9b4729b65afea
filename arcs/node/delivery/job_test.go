package delivery_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/work"
)

func (r *rig) succeed(commands ...arcs.Command) {
	r.t.Helper()
	calls := make([]arcs.Call, len(commands))
	for i, c := range commands {
		c.Application, c.User = "app", "worker"
		calls[i].Command = c
	}
	answers, err := r.leases.Calls.Run(r.t.Context(), calls)
	if err != nil || slices.ContainsFunc(answers, func(a arcs.Answer) bool { return a.Code != rules.Success }) {
		r.t.Fatalf("got %+v, %v", answers, err)
	}
}

func TestAJobsCallbackHearsOfChunksThatHaveLeftTheJournal(t *testing.T) {
	var up atomic.Bool
	heard, refused := make(chan string, 100), make(chan struct{}, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var event struct{ Type, Resource string }
		if !up.Load() || json.NewDecoder(request.Body).Decode(&event) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		heard <- event.Type + " " + event.Resource
	}))
	defer receiver.Close()
	signer, err := standardwebhooks.NewWebhookRaw([]byte("secret"))
	if err != nil {
		t.Fatal(err)
	}
	settings := []delivery.Application{{
		ID: "app", Signer: signer,
		Judge:  func(callback string) (string, error) { return callback, nil },
		Failed: func(string, error) { refused <- struct{}{} },
	}}
	r := newRig(t)
	job := &work.Args{Job: "job", Spec: &work.Spec{ChunkCount: 4, Callback: receiver.URL}, Outcome: work.Close}
	finish := func(resources ...string) {
		for _, resource := range resources {
			r.succeed(arcs.Command{Op: arcs.Claim, Work: job}, arcs.Command{Op: arcs.Finish, Resource: resource, Work: job})
		}
	}
	large := arcs.Command{Op: arcs.Publish, Feed: &events.Args{Data: `{"a":"` + strings.Repeat("a", 16<<10) + `"}`}}
	flood := func() {
		before, _ := r.leases.Events("app", 0)
		for page := before; page.Missed < before.LastID; page, _ = r.leases.Events("app", 0) {
			r.succeed(slices.Repeat([]arcs.Command{large}, 100)...)
		}
	}

	// Two leave before the deliverer has seen them, and one while it is queued.
	r.succeed(arcs.Command{Op: arcs.Begin}, arcs.Command{Op: arcs.Submit, Work: job})
	finish("job/0", "job/1")
	flood()
	r.service.Configure(settings)
	select {
	case <-refused:
	case <-time.After(time.Minute):
		t.Fatal("nothing was posted")
	}
	finish("job/2")
	flood()
	finish("job/3")
	r.succeed(arcs.Command{Op: arcs.Discard, Work: job})

	up.Store(true)
	for _, want := range []string{"job/0", "job/1", "job/2", "job/3", "job"} {
		select {
		case got := <-heard:
			if got != "finished "+want {
				t.Fatalf("heard %q in place of %s", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("heard nothing of %s", want)
		}
	}
}
