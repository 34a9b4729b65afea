package caddymodule

import (
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
)

func TestOnlyAConfigThatLoadsChangesTheWebhooks(t *testing.T) {
	directory := workspace(t)
	hooked := func(url string) config {
		return config{log: "webhooks", directory: directory, applications: `{"default":{"callback_secret":"s","webhooks":[{"url":"` + url + `","filter":"false"}]}}`}
	}
	leases, err := hooked("http://user:s3cret@kept.invalid/s3cret").load(t).app.Engine(t.Context())
	check(t, err)
	early, late := hooked("http://early.invalid"), hooked("http://late.invalid")
	early.failStart, late.failLate = true, true
	early.loadFails(t, "")
	late.loadFails(t, "missing")

	// The event passes the courier after anything that those loads gave it.
	_, err = leases.Do(t.Context(), arcs.Command{Op: arcs.Publish, Application: "default", Feed: &events.Request{Data: `{"a":"s3cret"}`}})
	check(t, err)
	awaitLogged(t, "webhooks", `"name":"arcs.published"`)
	if list := leases.Subscriptions("default"); len(list) != 2 || list[0].ID != "caddy-events" || list[1].Callback != "http://kept.invalid" {
		t.Errorf("the subscriptions are %+v", list)
	}
	if strings.Contains(logged("webhooks"), "s3cret") {
		t.Error("the log has a secret")
	}
}
