package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caddy-arcs/caddy-arcs/arcs/store/servers"
	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const clusterPage = "hello"

// clusterCases compares API calls on each shared store with locks in etcd itself,
// on the same server, and a holder's request in a cluster with one on a single node.
// Their CPU time is that of the Caddy nodes alone.
func clusterCases(s *session, o options) []*benchCase {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, clusterPage) // The client checks the page.
	}))
	s.Cleanup(app.Close)
	site := harness.Site(fmt.Sprintf(`
		handle /default {
			arcs_api
		}
		handle /gate {
			arcs_gate seats %d {
				user {header.X-User}
			}
			reverse_proxy %s
		}`, o.users, app.URL))

	etcd, postgres := servers.StartEtcd(s, 1), servers.StartPostgres(s)
	own := etcdLockCase(s, etcd.Client(0))
	single := holderCase(s, o, "file", harness.Start(s, site))
	cases := []*benchCase{own, single}
	for _, store := range []struct{ name, line string }{
		{"etcd", "store etcd " + strings.Join(etcd.Endpoints(), " ")},
		{"PostgreSQL", "store postgres " + postgres.URL()},
	} {
		var nodes []apiServer
		for _, size := range []int{1, 3} {
			config := harness.Global(fmt.Sprintf("%s {\nprefix nodes%d\n}", store.line, size)) + site
			nodes = startNodes(s, config, size)
			c := spreadCase(fmt.Sprintf("Bind and Release, %s, %d node(s)", store.name, size), nodes)
			c.baseline = own
			cases = append(cases, c)
		}
		holder := holderCase(s, o, store.name+", 3 nodes", nodes[0].Server)
		holder.baseline = single
		cases = append(cases, holder)
	}
	return cases
}

// startNodes checks that the nodes share one limit.
func startNodes(s *session, config string, n int) (nodes []apiServer) {
	for range n {
		server := harness.Start(s, config)
		node := apiServer{Server: server, session: s, api: server.API("/default")}
		harness.Eventually(s, "the node to reach its store", func() bool {
			_, err := node.api.TryInfo("", "lock")
			return err == nil
		})
		nodes = append(nodes, node)
	}
	nodes[0].api.Expect(1, harness.Begin("first", ""), harness.Begin("second", ""), harness.Bind("first", "lock", ""))
	nodes[n-1].api.Expect(0, harness.Bind("second", "lock", ""))
	nodes[n-1].api.Expect(1, harness.End("first"), harness.End("second"))
	return nodes
}

// spreadCase shares the clients out among the nodes.
func spreadCase(name string, nodes []apiServer) *benchCase {
	c := &benchCase{name: name}
	for _, node := range nodes {
		c.pids = append(c.pids, node.PID())
	}
	for i := range apiClients {
		node, user := nodes[i%len(nodes)], "program-"+userName(i)
		node.api.Expect(1, harness.Begin(user, threshold))
		script := node.rehearse(harness.Basic, harness.Bind(user, "pool", fmt.Sprint(apiClients)), harness.Release(user, "pool"))
		c.clients = append(c.clients, &httpClient{addr: node.Addr, script: script})
	}
	return c
}

func holderCase(s *session, o options, store string, server *harness.Server) *benchCase {
	visits := eachUser(o.users, func(user string) exchange {
		return newExchange(s, server, harness.Visit(user, "/gate"), clusterPage)
	})
	playOnce(s, server, gateClients, visits)
	server.Expect(http.StatusTooManyRequests, harness.Visit("one-too-many", "/gate"))
	return httpCase("gate, "+store, server, gateClients, visits)
}

var errLocked = errors.New("the lock is taken")

// etcdLock takes and frees a lock as etcd's users do, in one call each. It has a
// key of its own, which spares etcd the counting that a capacity would need.
type etcdLock struct {
	etcd  *clientv3.Client
	key   string
	lease clientv3.LeaseID
	held  bool
}

func etcdLockCase(s *session, etcd *clientv3.Client) *benchCase {
	newLock := func(key string) *etcdLock {
		lease, err := etcd.Grant(context.Background(), int64(24*time.Hour/time.Second))
		harness.Check(s, err)
		return &etcdLock{etcd: etcd, key: "locks/" + key, lease: lease.ID}
	}
	harness.Check(s, newLock("contested").call())
	if err := newLock("contested").call(); !errors.Is(err, errLocked) {
		s.Fatalf("etcd gave a lock out twice: %v", err)
	}
	c := &benchCase{name: "lock and unlock, etcd by gRPC"}
	for i := range apiClients {
		c.clients = append(c.clients, newLock(userName(i)))
	}
	return c
}

func (*etcdLock) connect(time.Time) error { return nil }
func (*etcdLock) close()                  {}

func (l *etcdLock) call() error {
	ctx, cancel := context.WithTimeout(context.Background(), stallLimit)
	defer cancel()
	if l.held = !l.held; !l.held {
		_, err := l.etcd.Delete(ctx, l.key)
		return err
	}
	reply, err := l.etcd.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(l.key), "=", 0)).
		Then(clientv3.OpPut(l.key, "", clientv3.WithLease(l.lease))).Commit()
	if err == nil && !reply.Succeeded {
		return errLocked
	}
	return err
}
