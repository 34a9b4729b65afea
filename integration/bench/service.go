package main

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	gateClients = 32
	apiClients  = 64
)

// service is something to send scripts to.
type service struct {
	session *session
	addr    string
	pids    []int
	// caddy is nil for a peer.
	caddy *harness.Server
}

func (s *session) startCaddy(config string) service {
	server := harness.New(s, config)
	server.Program = []string{s.built("caddy")}
	server.Start()
	return service{s, server.Addr, []int{server.PID()}, server}
}

// with counts the processes that stand behind the service as part of it.
func (v service) with(pids ...int) service {
	v.pids = slices.Concat(v.pids, pids)
	return v
}

// exchange prebuilds a request that must get 200 and this body.
func (v service) exchange(r harness.Request, want string) exchange {
	request, err := r.HTTP("http://127.0.0.1")
	harness.Check(v.session, err)
	var raw bytes.Buffer
	harness.Check(v.session, request.Write(&raw))
	return exchange{request: raw.Bytes(), want: []byte(want), status: http.StatusOK}
}

// refusal prebuilds a request that must get 429, with want somewhere in the body.
func (v service) refusal(r harness.Request, want string) exchange {
	e := v.exchange(r, want).partly()
	e.status = http.StatusTooManyRequests
	return e
}

func (v service) newCase(name string, clients ...client) *benchCase {
	return &benchCase{name: name, clients: clients, pids: v.pids, caddy: v.caddy}
}

// load shares users out among clients, who repeat the script for each in turn.
func (v service) load(name string, clients, users int, script ...exchange) *benchCase {
	c := v.newCase(name)
	for i := range clients {
		c.clients = append(c.clients, &scriptClient{addr: v.addr, script: script, first: i, step: clients, users: users})
	}
	return c
}

// play runs the script once for each user, to set a server up or to check it.
func (v service) play(users int, script ...exchange) {
	clients := min(users, apiClients)
	harness.Check(v.session, inParallel(clients, func(i int) error {
		c := &scriptClient{addr: v.addr, script: script, first: i, step: clients, users: users}
		err := c.connect()
		if err != nil {
			return err
		}
		defer c.close()
		for user := i; user < users; user += clients {
			for range script {
				if err := c.call(); err != nil {
					return err
				}
			}
		}
		return nil
	}))
}

// visit makes a user's request to a gate, or to a peer of one.
type visit func(user string) harness.Request

func visitTo(path string) visit {
	return func(user string) harness.Request { return harness.Visit(user, path) }
}

// fillSeats takes every seat, and checks that one more user is refused. It
// returns a holder's request.
func (v service) fillSeats(seats int, request visit, page string) exchange {
	holder := v.exchange(request(anyone), page)
	v.play(seats, holder)
	v.play(1, v.refusal(request("one-too-many"), ""))
	return holder
}

// holders measures the requests of users who hold every seat.
func (v service) holders(name string, seats int, request visit) *benchCase {
	return v.load(name, gateClients, seats, v.fillSeats(seats, request, appPage))
}
