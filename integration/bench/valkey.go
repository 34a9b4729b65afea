package main

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// A pool is a sorted set of users by expiry. As in caddy-arcs, a grant is always
// written, and a holder's activity only once it trails by 4% of the threshold.
const (
	takeScript = `
		local threshold, now = 600, tonumber(redis.call('TIME')[1])
		local expiry = redis.call('ZSCORE', KEYS[1], ARGV[1])
		if expiry then
			if tonumber(expiry) > now + 0.96 * threshold then return 1 end
		elseif redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then
			if redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now) == 0 then return 0 end
		end
		redis.call('ZADD', KEYS[1], now + threshold, ARGV[1])
		return 1`
	releaseScript = `return redis.call('ZREM', KEYS[1], ARGV[1])`
)

func scriptID(script string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(script))) }

// startValkey starts one that syncs each write before it answers. It returns nil
// if Valkey is missing.
func (s *session) startValkey() *daemon {
	if valkeyPeer.path() == "" {
		return nil
	}
	d := s.newDaemon()
	host, port, _ := net.SplitHostPort(d.addr)
	d.run(valkeyPeer.path(), "--bind", host, "--port", port, "--appendonly", "yes", "--appendfsync", "always", "--save", "")
	for _, script := range []string{takeScript, releaseScript} {
		d.play(1, valkeyCommand("$40\r\n"+scriptID(script)+"\r\n", "SCRIPT", "LOAD", script))
	}
	d.play(1, valkeyCall(takeScript, "first", "lock", 1, 1), valkeyCall(takeScript, "second", "lock", 1, 0),
		valkeyCall(releaseScript, "first", "lock", 1, 1), valkeyCall(takeScript, "second", "lock", 1, 1))
	return d
}

func valkeyCommand(want string, words ...string) exchange {
	request := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	return exchange{request: request, want: []byte(want)}
}

func valkeyCall(script, user, pool string, capacity, want int) exchange {
	return valkeyCommand(fmt.Sprintf(":%d\r\n", want), "EVALSHA", scriptID(script), "1", pool, user, strconv.Itoa(capacity))
}

// startSeats puts the Go service in front of a Valkey.
func (s *session) startSeats(valkey *daemon) service {
	d := s.newDaemon()
	d.run(s.built("seats"), "-listen", d.addr, "-valkey", valkey.addr)
	return d.with(valkey.pids...)
}

func seatsPath(script, pool string, capacity int) string {
	return fmt.Sprintf("/%s/%s/%d", scriptID(script), pool, capacity)
}

// valkeyCases are all nil if Valkey is missing.
func valkeyCases(s *session) (direct, pipelined, served *benchCase) {
	valkey := s.startValkey()
	if valkey == nil {
		return nil, nil, nil
	}
	pair := func(pool string) (take, release exchange) {
		return valkeyCall(takeScript, anyone, pool, apiClients, 1), valkeyCall(releaseScript, anyone, pool, apiClients, 1)
	}
	take, release := pair("direct")
	direct = valkey.load("take and release, Valkey direct", apiClients, apiClients, take, release)

	take, release = pair("pipelined")
	pipelined = valkey.load("take and release, Valkey pipelined", apiClients, apiClients, exchange{
		request: bytes.Repeat(append(take.request, release.request...), arraySize/2),
		want:    bytes.Repeat(take.want, arraySize),
	})
	pipelined.callsEach = arraySize

	seats := s.startSeats(valkey)
	post := func(script, pool string) visit {
		return func(user string) harness.Request {
			request := harness.Visit(user, seatsPath(script, pool, apiClients))
			request.Method = http.MethodPost
			return request
		}
	}
	seats.fillSeats(apiClients, post(takeScript, "full"), "1")
	served = seats.load("take and release, Valkey behind HTTP", apiClients, apiClients,
		seats.exchange(post(takeScript, "served")(anyone), "1"), seats.exchange(post(releaseScript, "served")(anyone), "1"))
	return direct, pipelined, served
}
