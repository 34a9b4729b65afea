package etcd

import (
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

func runRestored(t *testing.T, cluster *servers.Etcd, config Config) {
	// Every snapshot then compacts, to a revision that may be from before the restore.
	config.Endpoints, config.HistoryBytes = cluster.Endpoints(), 1
	config.Warn = func(err error) { t.Errorf("warned of %v", err) }
	storetest.RunRestored(t, func(prefix string) (store.Shared, error) {
		config.Prefix = prefix
		return Open(config)
	}, func() func() {
		backup := cluster.Backup()
		return func() { cluster.Restore(backup) }
	})
}

func TestGoesOnAfterARestore(t *testing.T) {
	t.Parallel()
	runRestored(t, servers.StartEtcd(t, 3), Config{})
}

func TestSignsInAgainAfterARestore(t *testing.T) {
	t.Parallel()
	certificates := servers.NewCertificates(t)
	cluster := servers.StartEtcdTLS(t, certificates)
	client, ctx := cluster.Client(0), t.Context()
	// The certificate's user takes the backup, and the store signs in as root.
	must(client.RoleAdd(ctx, "root"))(t)
	for _, user := range []string{"root", "certified"} {
		must(client.UserAdd(ctx, user, "hunter2"))(t)
		must(client.UserGrantRole(ctx, user, "root"))(t)
	}
	must(client.AuthEnable(ctx))(t)
	runRestored(t, cluster, Config{TLS: certificates.Client, Username: "root", Password: "hunter2"})
}
