package postgres

import (
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

func opener(url string) func(prefix string) (store.Shared, error) {
	return func(prefix string) (store.Shared, error) { return Open(Config{URL: url, Prefix: prefix}) }
}

func TestGoesOnAfterAFailoverAtTheSameAddress(t *testing.T) {
	t.Parallel()
	db := servers.StartPostgres(t)
	standby := db.StartStandby()
	storetest.RunRestored(t, opener(db.URL()), func() func() {
		standby.FallBehind(db)
		return func() { db.FailOver(standby) }
	})
}

func TestGoesOnAfterAFailoverToAnotherHost(t *testing.T) {
	t.Parallel()
	db := servers.StartPostgres(t)
	standby := db.StartStandby()
	storetest.RunRestored(t, opener(servers.PostgresURL(db.Address()+","+standby.Address())), func() func() {
		standby.FallBehind(db)
		return func() {
			db.Kill()
			standby.Promote()
		}
	})
}
