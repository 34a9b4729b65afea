//go:build ci && unix && !race

package cluster

import (
	"fmt"
	"net"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

// awkward gives a database the settings that are hardest on a node.
func awkward(db database) database {
	if cluster, ok := db.(etcd); ok {
		return etcdWithLearner{cluster, strings.TrimPrefix(cluster.AddLearner(), "http://")}
	}
	return postgresByAddress{db.(postgres)}
}

// etcdWithLearner has a learner as the endpoint that sorts first.
type etcdWithLearner struct {
	etcd
	learner string
}

func (e etcdWithLearner) addresses() []string { return append(e.etcd.addresses(), e.learner) }

func (e etcdWithLearner) directive(addresses []string, prefix string) string {
	return strings.Replace(e.etcd.directive(addresses, prefix), "127.0.0.1", "localhost", len(addresses)-1)
}

// postgresByAddress has a URL with parameters that are libpq's own.
type postgresByAddress struct{ postgres }

func (postgresByAddress) directive(addresses []string, prefix string) string {
	host, port, _ := net.SplitHostPort(addresses[0])
	return fmt.Sprintf("store postgres %s&hostaddr=%s&keepalives=1&keepalives_idle=5 {\nprefix %s\n}", servers.PostgresURL("localhost:"+port), host, prefix)
}

// postgresByRole gives each node a new role, which owns a schema of its name.
type postgresByRole struct {
	postgres
	roles *int
}

func (p postgresByRole) directive(addresses []string, _ string) string {
	role := fmt.Sprint("node", *p.roles)
	*p.roles++
	p.Query(fmt.Sprintf("create role %[1]s login password 'x'; create schema authorization %[1]s", role))
	return fmt.Sprintf("store postgres postgres://%s:x@%s/postgres", role, addresses[0])
}

func TestRolesThatEachOwnASchemaGrantOneSeat(t *testing.T) {
	t.Parallel()
	db := postgresByRole{postgres{servers.StartPostgres(t)}, new(int)}
	f := newFleet(t, db, oneSeat)[:2]
	f[:1].start()
	f[0].Expect(admitted, h.Visit("alice", "/"))

	f[1].Start()
	f[1].Expect(unavailable, h.Visit("bob", "/"))
	f[1].AwaitLog("store failed", "node0.arcs_store", "search_path")

	db.Query(`grant usage on schema node0 to node1; grant select, insert, update, delete on node0.arcs_store to node1;
		alter role node1 set search_path = node1, node0`)
	f.expectHolders("seats", "alice")
	f[1].expectPosition("bob", 1)
}
