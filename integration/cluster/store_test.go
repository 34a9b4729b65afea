//go:build ci && unix && !race

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

// database is a running etcd cluster or PostgreSQL server.
type database interface {
	addresses() []string
	// directive is the Caddyfile's store, at these addresses.
	directive(addresses []string, prefix string) string
	// stumble kills the process that takes the writes, and mend starts it again.
	// survives says that the store serves meanwhile.
	stumble() (mend func(), survives bool)
	// stop kills every process.
	stop() (start func())
	Backup() string
	Restore(backup string)
}

// onEachStore runs a test beside others, with servers of its own.
func onEachStore(t *testing.T, test func(*testing.T, database)) {
	t.Parallel()
	t.Run("etcd", func(t *testing.T) {
		t.Parallel()
		test(t, etcd{servers.StartEtcd(t, 3)})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, postgres{servers.StartPostgres(t)})
	})
}

type etcd struct{ *servers.Etcd }

func (e etcd) addresses() (addresses []string) {
	for _, endpoint := range e.Endpoints() {
		addresses = append(addresses, strings.TrimPrefix(endpoint, "http://"))
	}
	return addresses
}

func (etcd) directive(addresses []string, prefix string) string {
	return fmt.Sprintf("store etcd %s {\nprefix %s\n}", strings.Join(addresses, " "), prefix)
}

func (e etcd) stumble() (func(), bool) {
	leader := e.Leader()
	e.Kill(leader)
	return func() { e.Restart(leader) }, true
}

func (e etcd) stop() func() {
	for member := range e.Endpoints() {
		e.Kill(member)
	}
	return func() {
		for member := range e.Endpoints() {
			e.Restart(member)
		}
	}
}

type postgres struct{ *servers.Postgres }

func (p postgres) addresses() []string { return []string{p.Address()} }

func (postgres) directive(addresses []string, prefix string) string {
	return fmt.Sprintf("store postgres %s {\nprefix %s\n}", servers.PostgresURL(addresses[0]), prefix)
}

func (p postgres) stumble() (func(), bool) { return p.stop(), false }

func (p postgres) stop() func() {
	p.Kill()
	return p.Restart
}
