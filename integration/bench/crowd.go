package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	fewHolders = 1_000
	// These users are not among the crowd. Guests call the API, and visitors hold seats of the gate.
	anyGuest   = "guest-" + anyDigits
	anyVisitor = "visitor-" + anyDigits
)

var longestData = strings.Repeat("d", 16<<10)

// crowd is a server whose resource "crowd" has many holders.
type crowd struct {
	apiServer
	size   int
	config string
	// visit is a holder's request to the gate in front of that resource.
	visit exchange
}

func (s *session) startCrowd(size int) crowd {
	// The default limit would leave the largest crowd no room for guests.
	global := fmt.Sprintf("application default {\nmax_users %d\n}", size+fewHolders)
	directives := fmt.Sprintf(`
		arcs_dashboard /dashboard
		metrics /metrics
		# A fixed capacity would be a ceiling for the guests' Binds too.
		vars /gate seats %d
		arcs_gate /gate crowd {vars.seats} {
			user {header.X-User}
			when_full refuse
		}`, size+gateClients)
	c := crowd{apiServer: s.startAPI(global, directives), size: size, config: apiConfig(global, directives)}
	c.fill(size, func(user string) []harness.Call {
		return []harness.Call{harness.Begin(user, threshold), harness.Bind(user, "crowd", strconv.Itoa(size))}
	})
	c.visit = c.fillSeats(gateClients, func(user string) harness.Request {
		return harness.Visit(strings.Replace(user, anyone, anyVisitor, 1), "/gate")
	}, appPage)
	c.begin(anyGuest)
	return c
}

func (c crowd) named(what string) string { return fmt.Sprintf("%s, %d holders", what, c.size) }

// everyone is Info without arguments, or with only a resource. It must list the whole crowd.
func (c crowd) everyone(protocol harness.Protocol, resource string) exchange {
	e := c.exchange(c.request(protocol, harness.Call{Method: "Info", ResourceID: resource}), "crowd")
	e.times = c.size
	return e
}

// restart times kill -9's aftermath, up to the first answer that shows the state is back.
func (c crowd) restart() *benchCase {
	return &benchCase{name: c.named("restart"), clients: []client{action{c.caddy.Kill, func() {
		c.caddy.Start()
		c.api.Expect(0, harness.Bind(strings.Replace(anyGuest, anyDigits, "0000000", 1), "crowd", strconv.Itoa(c.size+gateClients)))
	}}}}
}

// snapshot brings one about as traffic does, by making the log grow. Its first
// part returns once the snapshot has begun, and its second once it is in place.
func (c crowd) snapshot() action {
	path := filepath.Join(c.caddy.StoreDir(), "snapshot")
	modified := func(path string) (t time.Time) {
		if info, err := os.Stat(path); err == nil {
			t = info.ModTime()
		}
		return t
	}
	c.api.Expect(1, harness.Begin("writer", threshold))
	grow := c.script(harness.Basic, harness.Bind("writer", "draft", "").WithData(longestData), harness.Release("writer", "draft"))
	var last time.Time
	return action{before: func() {
		writer := &scriptClient{addr: c.addr, script: grow}
		harness.Check(c.session, writer.connect())
		defer writer.close()
		for last = modified(path); modified(path+".tmp").IsZero() && modified(path).Equal(last); {
			harness.Check(c.session, writer.call())
		}
	}, timed: func() {
		for modified(path).Equal(last) {
			time.Sleep(ms)
		}
	}}
}
