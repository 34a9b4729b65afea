package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

func TestWaiting(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]func(*testing.T) string{
		"file":     func(*testing.T) string { return "" },
		"etcd":     func(t *testing.T) string { return "store etcd " + servers.StartEtcd(t, 1).Endpoints()[0] },
		"postgres": func(t *testing.T) string { return "store postgres " + servers.StartPostgres(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testWaiting(t, store(t))
		})
	}
}

// testWaiting takes the Caddyfile's store line. With one, waiters use a second node.
func testWaiting(t *testing.T, store string) {
	config := h.Global(store) + h.Site("arcs_api")
	nodes := []*h.Server{h.Start(t, config)}
	if store != "" {
		nodes = append(nodes, h.Start(t, config))
	}
	for name, test := range map[string]func(waitingLine){
		"order": waitersKeepOrder, "overdue": waiterReplacesOverdue, "timeout": waiterTimesOut,
		"current": waiterStaysCurrent, "disconnect": waiterDisconnects,
	} {
		t.Run(name, func(t *testing.T) {
			test(waitingLine{t: t, resource: name, near: nodes[0], far: nodes[len(nodes)-1], api: nodes[0].API("/default")})
		})
	}
}

// waitingLine is one resource. Its users' names begin with its own.
type waitingLine struct {
	t         *testing.T
	resource  string
	near, far *h.Server
	api       h.API
}

type waitResult struct {
	Success int
	Fence   uint64
	err     error
}

func (l waitingLine) begin(name, threshold string) (user string) {
	l.t.Helper()
	l.api.Expect(1, h.Begin(l.resource+"-"+name, threshold))
	return l.resource + "-" + name
}

func (l waitingLine) hold(threshold string) (user string) {
	l.t.Helper()
	user = l.begin("holder", threshold)
	l.api.Expect(1, h.Bind(user, l.resource, ""))
	return user
}

func (l waitingLine) wait(ctx context.Context, node *h.Server, user string, longest time.Duration) <-chan waitResult {
	body := fmt.Sprintf(`{"Method":"Bind","UserID":%q,"ResourceID":%q,"Wait":%g}`, user, l.resource, longest.Seconds())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, node.URL+"/default", strings.NewReader(body))
	h.Check(l.t, err)
	request.Header.Set("Content-Type", "application/json")
	answer := make(chan waitResult, 1)
	go func() {
		var result waitResult
		defer func() { answer <- result }()
		response, err := http.DefaultClient.Do(request)
		if result.err = err; err != nil {
			return
		}
		defer response.Body.Close()
		if result.err = json.NewDecoder(response.Body).Decode(&result); response.StatusCode != http.StatusOK {
			result.err = fmt.Errorf("status %s", response.Status)
		}
	}()
	return answer
}

// join returns once the user has a place.
func (l waitingLine) join(ctx context.Context, node *h.Server, user string) <-chan waitResult {
	l.t.Helper()
	answer := l.wait(ctx, node, user, h.Patience)
	h.Eventually(l.t, user+" waits", func() bool { return cli.HasPlace(l.t, l.near, user) })
	return answer
}

func (l waitingLine) expect(answer <-chan waitResult, code int, holder string) waitResult {
	l.t.Helper()
	result := <-answer
	if result.err != nil || result.Success != code {
		l.t.Fatalf("got %+v, want %d", result, code)
	}
	h.ExpectHolders(l.t, l.api.Info(), l.resource, holder)
	return result
}

func waitersKeepOrder(l waitingLine) {
	holder, latecomer := l.hold(""), l.begin("latecomer", "")
	var users []string
	var answers []<-chan waitResult
	for i, node := range []*h.Server{l.far, l.near, l.far} {
		users = append(users, l.begin(fmt.Sprint(9-i), ""))
		answers = append(answers, l.join(l.t.Context(), node, users[i]))
	}
	var fence uint64
	for i, user := range users {
		l.api.Expect(1, h.Release(holder, l.resource))
		l.api.Expect(0, h.Bind(latecomer, l.resource, ""))
		result := l.expect(answers[i], 1, user)
		if result.Fence <= fence {
			l.t.Errorf("fence %d came after %d", result.Fence, fence)
		}
		holder, fence = user, result.Fence
	}
}

func waiterReplacesOverdue(l waitingLine) {
	user, start := l.begin("waiter", ""), time.Now()
	holder := l.hold("1")
	l.expect(l.wait(l.t.Context(), l.far, user, h.Patience), 1, user)
	if idle := time.Since(start); idle < time.Second {
		l.t.Errorf("the holder was evicted after at most %v", idle)
	}
	l.api.Expect(-1, h.CheckIn(holder))
}

func waiterTimesOut(l waitingLine) {
	const longest = 300 * time.Millisecond
	holder, user, start := l.hold(""), l.begin("waiter", ""), time.Now()
	l.expect(l.wait(l.t.Context(), l.far, user, longest), 0, holder)
	if waited := time.Since(start); waited < longest {
		l.t.Errorf("gave up after %v", waited)
	}
	l.api.Expect(1, h.Release(holder, l.resource), h.Bind(l.begin("latecomer", ""), l.resource, ""))
}

func waiterStaysCurrent(l waitingLine) {
	holder, user, rival := l.hold(""), l.begin("waiter", "2"), l.begin("rival", "")
	l.api.Expect(1, h.Bind(user, "held meanwhile", ""))
	answer := l.join(l.t.Context(), l.far, user)
	time.Sleep(2500 * time.Millisecond)
	l.api.Expect(0, h.Bind(rival, "held meanwhile", ""))
	l.api.Expect(1, h.Release(holder, l.resource))
	l.expect(answer, 1, user)
}

func waiterDisconnects(l waitingLine) {
	holder, leaver, stayer := l.hold(""), l.begin("leaver", ""), l.begin("stayer", "")
	ctx, hangUp := context.WithCancel(l.t.Context())
	l.join(ctx, l.far, leaver)
	answer := l.join(l.t.Context(), l.near, stayer)
	hangUp()
	// A place that nobody removed would lapse by itself after 90 seconds.
	left := time.Now()
	h.Eventually(l.t, "the place is gone", func() bool { return !cli.HasPlace(l.t, l.near, leaver) })
	if time.Since(left) > 80*time.Second {
		l.t.Error("the place only lapsed")
	}
	l.api.Expect(1, h.Release(holder, l.resource))
	l.expect(answer, 1, stayer)
	l.api.Expect(1, h.Release(stayer, l.resource), h.Bind(holder, l.resource, ""))
}
