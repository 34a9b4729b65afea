package caddymodule

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
)

func TestOnlyAConfigThatLoadsChangesTheWebhooks(t *testing.T) {
	directory := workspace(t)
	hooked := func(url string) config {
		return config{log: "webhooks", directory: directory, applications: `{"default":{"callback_secret":"s","webhooks":[{"url":"` + url + `","filter":"false"}]}}`}
	}
	leases, err := hooked("http://user:s3cret@kept.invalid/s3cret").load(t).app.Node(t.Context())
	check(t, err)
	early, late := hooked("http://early.invalid"), hooked("http://late.invalid")
	early.failStart, late.failLate = true, true
	early.loadFails(t, "")
	late.loadFails(t, "missing")

	// The event passes the courier after anything that those loads gave it.
	_, err = leases.Calls.Do(t.Context(), arcs.Command{Op: arcs.Publish, Application: "default", Feed: &events.Args{Data: `{"a":"s3cret"}`}})
	check(t, err)
	awaitLogged(t, "webhooks", `"name":"arcs.published"`)
	list, err := leases.Calls.Subscriptions("default")
	check(t, err)
	if len(list) != 2 || list[0].ID != "caddy-events" || list[1].Callback != "http://kept.invalid" {
		t.Errorf("the subscriptions are %+v", list)
	}
	if strings.Contains(logged("webhooks"), "s3cret") {
		t.Error("the log has a secret")
	}
}

func init() { caddy.RegisterModule(listener{}) }

// listener is an event handler that expands its text, as real ones do.
type listener struct {
	Text string `json:"text"`
}

var heard = make(chan string, 10)

func (listener) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "events.handlers.listener", New: func() caddy.Module { return new(listener) }}
}

func (l listener) Handle(ctx context.Context, _ caddy.Event) error {
	heard <- ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer).ReplaceAll(l.Text, "")
	return nil
}

func TestEventsGoToTheLiveConfigsHandlers(t *testing.T) {
	directory := workspace(t)
	for _, name := range []string{"first", "second"} {
		check(t, caddy.Load(fmt.Appendf(nil, `{"admin":{"disabled":true,"config":{"persist":false}},"apps":{
			"probe":{},"arcs":{"store":{"module":"file","directory":%q}},
			"events":{"subscriptions":[{"events":["arcs.published"],"handlers":[{"handler":"listener","text":"%s {event.data.data}"}]}]}}}`,
			directory, name), true))
		leases, err := lastProbe.app.Node(t.Context())
		check(t, err)
		_, err = leases.Calls.Do(t.Context(), arcs.Command{Op: arcs.Publish, Application: "default", Feed: &events.Args{Data: `["` + name + `"]`}})
		check(t, err)
		// The first event may come again, if the reload caught it in flight.
		for got, want := "", name+` ["`+name+`"]`; got != want; {
			select {
			case got = <-heard:
			case <-time.After(time.Minute):
				t.Fatalf("the last that was heard is %q, want %q", got, want)
			}
		}
	}
}
