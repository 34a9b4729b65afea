package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

const signingSecret = "whsec_c2lnbnMgdGhlIHRlc3RzJyBjYWxsYmFja3M="

// deliverOnEachStore gives a test each store's Caddyfile line.
func deliverOnEachStore(t *testing.T, test func(t *testing.T, store string)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"file":     func(*testing.T) string { return "store file" },
		"etcd":     func(t *testing.T) string { return "store etcd " + servers.StartEtcd(t, 1).Endpoints()[0] },
		"postgres": func(t *testing.T) string { return "store postgres " + servers.StartPostgres(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func eventsConfig(store string, options ...string) string {
	return h.Global(fmt.Sprintf("%s\napplication default {\ncallback_secret %s\n%s\n}", store, signingSecret, strings.Join(options, "\n"))) + h.Site("arcs_api")
}

// eventCall is a JSON call of the event methods.
type eventCall struct {
	Method                           string
	SubscriptionID, Filter, Callback string          `json:",omitempty"`
	Validity                         float64         `json:",omitempty"`
	Attributes                       json.RawMessage `json:",omitempty"`
}

type listedSubscription struct {
	SubscriptionID, Callback, LastError string
	Backlog                             int
}

type eventNode struct {
	*h.Server
	t *testing.T
}

func startEventNode(t *testing.T, config string) eventNode {
	t.Helper()
	n := eventNode{h.New(t, config), t}
	n.start()
	return n
}

func (n eventNode) start() {
	n.t.Helper()
	n.Start()
	n.awaitStore()
}

func (n eventNode) awaitStore() {
	n.t.Helper()
	h.Eventually(n.t, "the store serves", func() bool {
		_, err := n.API("/default").TryInfo("", "")
		return err == nil
	})
}

func (n eventNode) call(status int, call eventCall) string {
	n.t.Helper()
	body, err := json.Marshal(call)
	h.Check(n.t, err)
	return n.Expect(status, h.Request{Method: http.MethodPost, Path: "/default", Header: h.Header{"Content-Type": "application/json"}, Body: string(body)}).Body
}

func (n eventNode) subscribe(id, filter, callback string) {
	n.t.Helper()
	h.ExpectMention(n.t, n.call(http.StatusOK, eventCall{Method: "Subscribe", SubscriptionID: id, Filter: filter, Callback: callback}), `"Success":1`)
}

// begin makes one event for each user.
func (n eventNode) begin(users ...string) {
	n.t.Helper()
	for _, user := range users {
		n.API("/default").Expect(1, h.Begin(user, "0"))
	}
}

func (n eventNode) subscriptions() []listedSubscription {
	n.t.Helper()
	var reply struct{ Subscriptions []listedSubscription }
	h.Check(n.t, json.Unmarshal([]byte(n.call(http.StatusOK, eventCall{Method: "Subscriptions"})), &reply))
	return reply.Subscriptions
}

func (n eventNode) awaitBacklog(id string, backlog int, failure string) {
	n.t.Helper()
	h.Eventually(n.t, fmt.Sprintf("%s has a backlog of %d and the error %q", id, backlog, failure), func() bool {
		return slices.ContainsFunc(n.subscriptions(), func(s listedSubscription) bool {
			return s.SubscriptionID == id && s.Backlog == backlog && strings.Contains(s.LastError, failure)
		})
	})
}

type deliveredEvent struct {
	Subscription, Type, User string
	ID, First, Last          uint64
}

// hookReceiver verifies every callback, and keeps those that it accepts by path.
type hookReceiver struct {
	t   *testing.T
	url string

	mu       sync.Mutex
	answers  map[string]int
	accepted map[string][]deliveredEvent
	// ids has the webhook-id of each body.
	ids map[string]string
}

// neverAnswers stands for a status.
const neverAnswers = -1

func startHookReceiver(t *testing.T) *hookReceiver {
	r := &hookReceiver{t: t, answers: map[string]int{}, accepted: map[string][]deliveredEvent{}, ids: map[string]string{}}
	r.url = "http://" + h.StartBackend(t, r)
	return r
}

func (r *hookReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // The sender was killed.
	}
	var event deliveredEvent
	verifier, err := standardwebhooks.NewWebhook(signingSecret)
	if err != nil || verifier.Verify(body, request.Header) != nil || json.Unmarshal(body, &event) != nil {
		r.t.Errorf("cannot verify %s with %v", body, request.Header)
	}
	switch status := r.note(request.URL.Path, request.Header.Get("webhook-id"), string(body), event); status {
	case neverAnswers:
		<-request.Context().Done()
	case 0:
	default:
		w.Header().Set("Location", "/redirected")
		w.WriteHeader(status)
	}
}

func (r *hookReceiver) note(path, id, body string, event deliveredEvent) (status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for otherBody, otherID := range r.ids {
		if (otherBody == body) != (otherID == id) {
			r.t.Errorf("%s has the ID %s, and %s has %s", body, id, otherBody, otherID)
		}
	}
	r.ids[body] = id
	// As a real receiver would, it drops repeats.
	if r.answers[path] == 0 && !slices.Contains(r.accepted[path], event) {
		r.accepted[path] = append(r.accepted[path], event)
	}
	return r.answers[path]
}

// answer sets a path's status. 0 accepts.
func (r *hookReceiver) answer(path string, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[path] = status
}

func (r *hookReceiver) events(path string) []deliveredEvent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.accepted[path])
}

// expect waits for the events of exactly these users, in order.
func (r *hookReceiver) expect(path string, users ...string) {
	r.t.Helper()
	h.Eventually(r.t, fmt.Sprint(path, " has ", users), func() bool { return len(r.events(path)) >= len(users) })
	if got := r.events(path); !slices.EqualFunc(got, users, func(e deliveredEvent, user string) bool { return e.User == user }) {
		r.t.Fatalf("%s: got %+v, want %q", path, got, users)
	}
}
