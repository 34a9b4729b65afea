package postgres

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// oddSchema would end a quoted name, a string or a block if it were written into SQL as it is.
const oddSchema = `"Bob's ""$$"" {table}"`

func TestRolesThatEachOwnASchema(t *testing.T) {
	t.Parallel()
	db := servers.StartPostgres(t)
	db.Query(`create role east login password 'x'; create schema authorization east;
		create role west login password 'x'; create schema authorization west; create schema ` + oddSchema + ` authorization west`)
	as := func(role, prefix string) Config {
		return Config{URL: "postgres://" + role + ":x@" + db.Address() + "/postgres?sslmode=disable", Prefix: prefix}
	}
	tables := func(prefix string) int {
		return count(t, db, "select count(*) from pg_tables where tablename = '"+prefix+"_store'")
	}

	t.Run("make one table, and are told how to share it", func(t *testing.T) {
		east := storetest.Drive(t, Open, as("east", "shared"))
		east.Add(1)
		refused := storetest.Drive(t, Open, as("west", "shared"))
		_ = refused.WantRefusal("east.shared_store")
		_ = refused.WantRefusal("search_path")
		if tables("shared") != 1 {
			t.Error("a second table was made")
		}
		db.Query("grant usage on schema east to west; grant select, insert, update, delete on east.shared_store to west")
		config := as("west", "shared")
		config.URL += "&search_path=east"
		if err := storetest.Drive(t, Open, config).Append(t.Context(), 2, []byte("from the west")); err != nil {
			t.Error(err)
		}
	})

	t.Run("make one table when they race", func(t *testing.T) {
		for round := range 5 {
			prefix, errs := fmt.Sprint("race", round), make([]error, 2)
			var racing sync.WaitGroup
			for i, role := range []string{"east", "west"} {
				d := storetest.Drive(t, Open, as(role, prefix))
				racing.Go(func() { errs[i] = d.Append(t.Context(), 1, []byte(role)) })
			}
			racing.Wait()
			if err := errors.Join(errs...); tables(prefix) != 1 || !strings.Contains(fmt.Sprint(err), "search_path") {
				t.Fatalf("got %d tables and %v", tables(prefix), err)
			}
		}
	})

	t.Run("make no new table when theirs is moved", func(t *testing.T) {
		d := storetest.Drive(t, Open, as("east", "moved"))
		d.Add(1)
		db.Query("alter table east.moved_store set schema west")
		_ = d.WantRefusal("west.moved_store")
		db.Query("alter table west.moved_store set schema east")
		d.WantRead(1, nil)
	})

	t.Run("hear each other through a table in a common schema", func(t *testing.T) {
		storetest.Drive(t, Open, Config{URL: db.URL(), Prefix: "common"}).WantRead(1, nil)
		db.Query("grant select, insert, update, delete on public.common_store to east, west")
		wantNotifications(t, as("east", "common"), as("west", "common"))
	})

	t.Run("keep a schema's name as text", func(t *testing.T) {
		config := as("west", "odd")
		config.URL += "&search_path=" + strings.ReplaceAll(url.QueryEscape(oddSchema), "+", "%20")
		wantNotifications(t, config, config)
		_ = storetest.Drive(t, Open, as("east", "odd")).WantRefusal(oddSchema + ".odd_store")
	})

	// An earlier release made a table for each role, and each may hold leases.
	t.Run("open the tables that they already have, and are warned", func(t *testing.T) {
		drivers := map[string]*storetest.Driver{}
		for i, role := range []string{"east", "west"} {
			drivers[role] = storetest.Drive(t, Open, as(role, role))
			for range 2 + i {
				drivers[role].Add(10 + i)
			}
			drivers[role].Snapshot(20 + i)
			db.Query(fmt.Sprintf("alter table %[1]s.%[1]s_store rename to twin_store", role))
		}
		for role, other := range map[string]string{"east": "west", "west": "east"} {
			var warnings []error
			config := as(role, "twin")
			config.Warn = func(err error) { warnings = append(warnings, err) }
			drivers[role].Reopen(func() (store.Shared, error) { return Open(config) })
			drivers[role].AddEventually()
			if len(warnings) != 1 || !strings.Contains(warnings[0].Error(), other+".twin_store") {
				t.Errorf("%s was warned of %v, want the other table", role, warnings)
			}
		}
	})
}
