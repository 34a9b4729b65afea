package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

func TestEventDelivery(t *testing.T) {
	deliverOnEachStore(t, func(t *testing.T, store string) {
		hooks := startHookReceiver(t)
		config := eventsConfig(store, "callbacks "+hooks.url)
		n := startEventNode(t, config)
		hooks.answer("/flaky", http.StatusInternalServerError)
		hooks.answer("/dead", neverAnswers)
		hooks.answer("/moved", http.StatusTemporaryRedirect)
		hooks.answer("/brief", http.StatusServiceUnavailable)
		for _, name := range []string{"live", "flaky", "dead", "moved"} {
			n.subscribe(name, `user != "x"`, hooks.url+"/"+name)
		}
		n.begin("a", "x", "b")
		hooks.expect("/live", "a", "b")
		if got := hooks.events("/live")[1]; got != (deliveredEvent{Subscription: "live", Type: "began", User: "b", ID: 3}) {
			t.Errorf("got %+v", got)
		}
		n.awaitBacklog("flaky", 2, "500")
		n.awaitBacklog("moved", 2, "redirects are not followed")
		n.awaitBacklog("dead", 2, "")
		hooks.expect("/redirected")

		// A subscription that has expired gets its backlog, and nothing later.
		n.subscribe("brief", "", hooks.url+"/brief")
		n.begin("c")
		n.call(http.StatusOK, eventCall{Method: "Subscribe", SubscriptionID: "brief", Callback: hooks.url + "/brief", Validity: 0.001})
		n.awaitBacklog("brief", 1, "503")

		// On a shared store another node takes over, and otherwise this one comes back.
		if store == "store file" {
			n.Kill()
			n.start()
		} else {
			first := n
			n = startEventNode(t, config)
			first.Kill()
		}
		for _, path := range []string{"/flaky", "/dead", "/brief"} {
			hooks.answer(path, 0)
		}
		n.begin("d")
		for _, name := range []string{"live", "flaky", "dead"} {
			hooks.expect("/"+name, "a", "b", "c", "d")
			n.awaitBacklog(name, 0, "")
		}
		h.Eventually(t, "the expired subscription is gone", func() bool { return len(n.subscriptions()) == 4 })
		hooks.expect("/brief", "c")
	})
}

func TestEventsThatAreGoneAreReportedMissed(t *testing.T) {
	t.Parallel()
	hooks := startHookReceiver(t)
	n := startEventNode(t, eventsConfig("store file", "callbacks "+hooks.url))
	hooks.answer("/slow", http.StatusInternalServerError)
	n.subscribe("slow", `type == "began"`, hooks.url+"/slow")
	n.begin("a", "b", "c")
	n.awaitBacklog("slow", 3, "500")
	call := fmt.Sprintf(`{"Method":"Publish","Attributes":{"text":%q}}`, strings.Repeat("x", 15_000))
	calls := "[" + strings.Join(slices.Repeat([]string{call}, 50), ",") + "]"
	for range 92 { // just over the backlog's 64 MiB
		n.Expect(http.StatusOK, h.Request{Method: http.MethodPost, Path: "/default", Header: h.Header{"Content-Type": "application/json"}, Body: calls})
	}
	n.begin("d")
	n.awaitBacklog("slow", 2, "500")
	n.Kill() // which also ends the back-off
	hooks.answer("/slow", 0)
	n.start()
	hooks.expect("/slow", "", "d")
	if got := hooks.events("/slow")[0]; got.Type != "missed" || got.Subscription != "slow" || got.First != 1 || got.Last < 3 {
		t.Errorf("got %+v", got)
	}
}

func TestEventCallbacksAreJudgedByTheLiveConfig(t *testing.T) {
	t.Parallel()
	hooks := startHookReceiver(t)
	allowing := eventsConfig("store file", "callbacks "+hooks.url+"/hooks")
	n := startEventNode(t, allowing)
	for _, path := range []string{"/hooks2", "/hooks/../x", "/hooks/%2e%2e/x", "/hooks%2fx"} {
		h.ExpectMention(t, n.call(http.StatusBadRequest, eventCall{Method: "Subscribe", SubscriptionID: "s", Callback: hooks.url + path}), "callback URL")
	}
	n.subscribe("s", "", hooks.url+"/x/../hooks//a")
	h.Check(t, n.Reload(eventsConfig("store file", "callbacks "+hooks.url+"/other")))
	n.begin("a")
	n.awaitBacklog("s", 1, "not under any prefix")
	hooks.expect("/hooks/a")
	h.Check(t, n.Reload(allowing))
	hooks.expect("/hooks/a", "a")
}

func TestEventWebhooksFollowTheConfig(t *testing.T) {
	deliverOnEachStore(t, func(t *testing.T, store string) {
		hooks := startHookReceiver(t)
		kept := "webhook " + hooks.url + "/kept?key=s3cret `user != \"x\"`"
		n := startEventNode(t, eventsConfig(store, kept, "webhook "+hooks.url+"/old"))
		hooks.answer("/kept", http.StatusInternalServerError)
		n.begin("a", "x")
		hooks.expect("/old", "a", "x")

		h.ExpectError(t, n.Reload(eventsConfig(store)+"http://"+strings.TrimPrefix(hooks.url, "http://")+" {\nbind 127.0.0.1\n}\n"), "listen")
		h.Check(t, n.Reload(eventsConfig(store, "webhook "+hooks.url+"/new", kept)))
		n.begin("b")
		hooks.expect("/new", "b")
		hooks.answer("/kept", 0)
		hooks.expect("/kept", "a", "b")
		hooks.expect("/old", "a", "x")
		if list := n.subscriptions(); len(list) != 2 || strings.Contains(fmt.Sprint(list, n.Output()), "s3cret") {
			t.Errorf("got %+v, or the log has the URL's secret", list)
		}

		backup := filepath.Join(t.TempDir(), "backup")
		cli.NewOperator(t, n.Server).Run("export", backup)
		other := startEventNode(t, eventsConfig("store file", "webhook "+hooks.url+"/other"))
		cli.NewOperator(t, other.Server).Run("import", backup)
		h.Eventually(t, "the imported webhooks are gone", func() bool { return len(other.subscriptions()) == 1 })
		other.begin("c")
		hooks.expect("/other", "c")
	})
}

func TestEventWebhooksWaitForAStoreThatIsDown(t *testing.T) {
	t.Parallel()
	hooks, database := startHookReceiver(t), servers.StartPostgres(t)
	database.Kill()
	n := eventNode{h.Start(t, eventsConfig("store postgres "+database.URL(), "webhook "+hooks.url+"/late")), t}
	n.AwaitLog("store failed")
	database.Restart()
	n.awaitStore()
	h.Eventually(t, "the webhook is stored", func() bool { return len(n.subscriptions()) == 1 })
	n.begin("a")
	hooks.expect("/late", "a")
}

func TestEventsReachCaddyOnOneNode(t *testing.T) {
	deliverOnEachStore(t, func(t *testing.T, store string) {
		// Caddy has no event handler of its own, but its debug log shows each event.
		config := strings.Replace(eventsConfig(store), "{\n", "{\ndebug\n", 1)
		nodes := []eventNode{startEventNode(t, config)}
		if store != "store file" {
			nodes = append(nodes, startEventNode(t, config))
		}
		emitted := func(words ...string) (count int) {
			for _, n := range nodes {
				count += len(n.Log(append(words, `"msg":"event"`, `"origin":"arcs"`)...))
			}
			return count
		}
		nodes[0].begin("a", "b")
		last := nodes[len(nodes)-1]
		last.API("/default").Expect(1, h.Bind("a", "r", "1"))
		last.API("/default").Expect(0, h.Bind("b", "r", "1"))
		last.call(http.StatusOK, eventCall{Method: "Publish", Attributes: json.RawMessage(`{"n":1}`)})
		h.Eventually(t, "the last event is emitted", func() bool { return emitted("arcs.published") > 0 })
		if emitted() != 5 || emitted("arcs.bound", `"user":"a"`, `"seat":0`) != 1 || emitted("arcs.refused", `"user":"b"`) != 1 {
			t.Errorf("%d events were emitted, want 5 with one bound and one refused", emitted())
		}
	})
}

// openEvents returns a function that gives the stream's next line of data, or "" at its end.
func (n eventNode) openEvents(filter, lastID string) (next func() string) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), h.Patience)
	n.t.Cleanup(cancel)
	request, err := h.Request{Path: "/default/events?filter=" + url.QueryEscape(filter), Header: h.Header{"Last-Event-ID": lastID}}.HTTP(n.URL)
	h.Check(n.t, err)
	response, err := http.DefaultClient.Do(request.WithContext(ctx)) //nolint:bodyclose // The context ends it.
	h.Check(n.t, err)
	h.ExpectMention(n.t, response.Header.Get("Content-Type"), "text/event-stream")
	lines := bufio.NewScanner(response.Body)
	return func() string {
		for lines.Scan() {
			if data, found := strings.CutPrefix(lines.Text(), "data: "); found {
				return data
			}
		}
		h.Check(n.t, ctx.Err())
		return ""
	}
}

func TestEventStreamResumesAfterAKill(t *testing.T) {
	t.Parallel()
	const filter = `type == "began" && user.startsWith("a")`
	n := startEventNode(t, eventsConfig("store file"))
	h.ExpectMention(t, n.Expect(http.StatusBadRequest, h.Request{Path: "/default/events?filter=usr"}).Body, "line 1, column 1")
	n.begin("a0")
	next := n.openEvents(filter, "")
	n.begin("b", "a1", "a2")
	h.ExpectMention(t, next(), `"id":3,`, `"user":"a1"`)
	n.Kill()
	n.start()
	next = n.openEvents(filter, "3")
	n.begin("a3")
	h.ExpectMention(t, next(), `"id":4,`, `"user":"a2"`)
	h.ExpectMention(t, next(), `"id":5,`, `"user":"a3"`)
	h.ExpectMention(t, n.openEvents("", "99")(), `"type":"reset"`)
	n.Stop()
	if rest := next(); rest != "" {
		t.Errorf("got %s, want the end", rest)
	}
}
