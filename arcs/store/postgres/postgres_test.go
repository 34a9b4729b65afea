package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

func count(t *testing.T, db *servers.Postgres, sql string) int {
	t.Helper()
	n, err := strconv.Atoi(db.Query(sql))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func await(t *testing.T, db *servers.Postgres, condition string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); db.Query("select "+condition) != "t"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", condition)
		}
	}
}

func conform(t *testing.T, db *servers.Postgres, address string) {
	relay := servers.StartRelay(t, address)
	storetest.RunShared(t, storetest.Server{
		Open: func(prefix string) (store.Shared, error) {
			return Open(Config{URL: servers.PostgresURL(relay.Address()), Prefix: prefix, Warn: func(err error) { t.Error(err) }})
		},
		Disconnect: relay.Drop,
		Parts: func(prefix string) int {
			return count(t, db, "select count(*) from "+prefix+"_store where kind = 'part'")
		},
		Erase: func(prefix string) { db.Query("drop table " + prefix + "_store") },
		Lose: func(prefix string, index uint64) {
			db.Query(fmt.Sprintf("delete from %s_store where kind = 'batch' and batch = %d", prefix, index))
		},
	})
}

// wantNotifications checks that a listener hears of a new store's first batch with no polling.
func wantNotifications(t *testing.T, listener, writer Config) {
	t.Helper()
	config, err := listener.parse()
	if err != nil {
		t.Fatal(err)
	}
	heard := make(chan uint64, 2)
	go (&server{newDatabase(config, listener.Prefix+"_store", nil)}).Listen(t.Context(), func(index uint64, _ []byte) { heard <- index })
	d := storetest.Drive(t, Open, writer)
	for want := range uint64(2) {
		select {
		case got := <-heard:
			if got != want {
				t.Fatalf("heard %d, want %d", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("never heard %d", want)
		}
		d.Add(1)
	}
}

func TestConformsBehindPooler(t *testing.T) {
	t.Parallel()
	db := servers.StartPostgres(t)
	conform(t, db, db.StartPooler())
}

func TestConforms(t *testing.T) {
	t.Parallel()
	db := servers.StartPostgres(t, "default_transaction_isolation=serializable", "autovacuum=off")
	conform(t, db, db.Address())

	// Users' databases hold this layout. Another needs a new format in the manifest.
	t.Run("keeps its layout", func(t *testing.T) {
		storetest.Drive(t, Open, Config{URL: db.URL(), Prefix: "layout"}).WantLayout(`
kind text, batch bigint, snapshot text, part integer, data bytea
batch|2||0|two
batch|3||0|three
chunk|1|UPLOAD|0|older
chunk|2|UPLOAD|0|first
chunk|2|UPLOAD|1|second
manifest|0||0|{"format":1,"snapshot":{"index":2,"id":"UPLOAD","chunks":2},"trimmed":1}`, func() string {
			return "\n" + db.Query(`select string_agg(column_name || ' ' || data_type, ', ' order by ordinal_position)
				from information_schema.columns where table_name = 'layout_store'`) +
				"\n" + db.Query(`select string_agg(concat_ws('|', kind, batch, snapshot, part, encode(data, 'escape')), e'\n'
				order by kind, batch, part) from layout_store`)
		})
	})

	t.Run("is empty once truncated", func(t *testing.T) {
		d := storetest.Drive(t, Open, Config{URL: db.URL(), Prefix: "truncated"})
		d.Add(1)
		db.Query("truncate truncated_store")
		d.WantRead(2, store.ErrRewound)
		db.Query("truncate truncated_store")
		if err := d.Append(t.Context(), 1, []byte("anew")); err != nil {
			t.Error(err)
		}
	})

	t.Run("notifies without polling", func(t *testing.T) {
		config := Config{URL: db.URL(), Prefix: "notified"}
		wantNotifications(t, config, config)
	})

	t.Run("commits synchronously", func(t *testing.T) {
		storetest.Drive(t, Open, Config{URL: db.URL(), Prefix: "commits"}).WantRead(1, nil)
		db.Query("alter table commits_store add setting text default current_setting('synchronous_commit')")
		for given, want := range map[string]string{"off": "on", "local": "on", "remote_write": "on", "remote_apply": "remote_apply"} {
			db.Query("truncate commits_store")
			storetest.Drive(t, Open, Config{URL: db.URL() + "&synchronous_commit=" + given, Prefix: "commits"}).Add(1)
			if got := db.Query("select setting from commits_store where kind = 'batch'"); got != want {
				t.Errorf("under %s, a batch was committed with %s, want %s", given, got, want)
			}
		}
	})

	t.Run("uses space again", func(t *testing.T) {
		const record, rounds = 32 << 10, 60
		d := storetest.Drive(t, Open, Config{URL: db.URL(), Prefix: "space"})
		for range rounds {
			for range 8 {
				d.Add(record)
			}
			d.Snapshot(record)
		}
		d.WantRead(d.Next()-9, store.ErrTrimmed)
		d.WantRead(d.Next()-8, nil)
		if size := count(t, db, "select pg_total_relation_size('space_store')"); size > 6*9*record {
			t.Errorf("the table has %d bytes after %d rounds, which is more than 6 rounds' worth", size, rounds)
		}
	})
}

func TestSurvivesServerFailing(t *testing.T) {
	t.Parallel()
	db := servers.StartPostgres(t, "synchronous_commit=off")
	relay := servers.StartRelay(t, db.Address())
	db.Kill()
	d := storetest.Drive(t, Open, Config{URL: servers.PostgresURL(relay.Address())})
	_ = d.WantRefusal("failed to connect")
	db.Restart()
	d.Add(1)
	backup := db.Backup()
	d.Add(2)
	db.Restart()
	d.WantRead(1, nil)

	relay.Cut()
	relay.Mend()
	_ = d.WantRefusal("no answer")
	d.Add(3)

	db.Restore(backup)
	d.WantRead(d.Next(), store.ErrRewound)
}

func TestReplication(t *testing.T) {
	t.Parallel()
	db := servers.StartPostgres(t)
	standby := db.StartStandby()
	_ = storetest.Drive(t, Open, Config{URL: standby.URL()}).WantRefusal("not a standby")
	d := storetest.Drive(t, Open, Config{URL: servers.PostgresURL(standby.Address() + "," + db.Address())})
	db.Query("alter system set synchronous_standby_names = '*'")
	db.Query("select pg_reload_conf()")
	await(t, db, "exists (select from pg_stat_replication where sync_state = 'sync')")
	d.Add(1)
	standby.Kill()

	const waiting = "from pg_stat_activity where wait_event = 'SyncRep'"
	// meanwhile makes a call that waits for the standby, and interrupts it.
	meanwhile := func(call func(context.Context) error, interrupt func(context.CancelFunc)) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := make(chan error, 1)
		go func() { ended <- call(ctx) }()
		await(t, db, "exists (select "+waiting+")")
		interrupt(cancel)
		return <-ended
	}
	appendNext := func(ctx context.Context) error { return d.Append(ctx, 2, []byte("unreplicated")) }
	if err := meanwhile(appendNext, func(cancel context.CancelFunc) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("an abandoned append gave %v", err)
	}
	_ = d.WantRefusal("synchronous standby")
	if visible := count(t, db, "select count(*) from arcs_store where batch = 2"); visible != 0 {
		t.Fatal("giving up made the batch visible")
	}

	// A restart does make it visible, but not to us.
	db.Restart()
	await(t, db, "exists (select from arcs_store where batch = 2)")
	var batches int
	read := func(ctx context.Context) error {
		return d.Read(ctx, 2, func(uint64, []byte) error { batches++; return nil })
	}
	err := meanwhile(read, func(context.CancelFunc) { db.Query("select pg_cancel_backend(pid) " + waiting) })
	if err == nil || !strings.Contains(err.Error(), "may not be replicated") {
		t.Fatalf("reading an unreplicated batch gave %v", err)
	}
	standby.Restart()
	await(t, db, "exists (select from pg_stat_replication where sync_state = 'sync')")
	if err := read(t.Context()); err != nil || batches != 1 {
		t.Fatalf("read %d batches and %v, want the one that is now replicated", batches, err)
	}
}

func TestTLSAndCredentials(t *testing.T) {
	t.Parallel()
	certificates := servers.NewCertificates(t)
	db := servers.StartPostgresTLS(t, certificates)
	db.Query("create role node login password 'hunter@2'; create schema authorization node; create role certified login")
	url := func(user, ca string) string {
		return "postgres://" + user + "@" + db.Address() + "/postgres?sslmode=verify-full&sslrootcert=" + ca
	}
	storetest.Drive(t, Open, Config{URL: url("node:hunter%402", certificates.CA), Prefix: "own"}).Add(1)

	// A user who may not create tables can use one that exists.
	certified := url("certified", certificates.CA) + "&sslcert=" + certificates.Certificate + "&sslkey=" + certificates.Key
	db.Query("revoke create on schema public from public")
	d := storetest.Drive(t, Open, Config{URL: certified, Warn: func(err error) { t.Error(err) }})
	_ = d.WantRefusal("permission denied")
	storetest.Drive(t, Open, Config{URL: db.URL()}).WantRead(1, nil)
	db.Query("grant select, insert, update, delete on arcs_store to certified")
	d.Add(1)
	d.Snapshot(2)

	for mention, bad := range map[string]string{
		"password authentication failed": url("node:hunter3", certificates.CA),
		"unknown authority":              url("node:hunter%402", servers.NewCertificates(t).CA),
		"client certificate":             url("certified", certificates.CA),
	} {
		if err := storetest.Drive(t, Open, Config{URL: bad}).WantRefusal(mention); strings.Contains(err.Error(), "hunter") {
			t.Errorf("the password is in %v", err)
		}
	}
}

func TestLocationHasNoSecret(t *testing.T) {
	got, err := Config{URL: "postgresql://me:hunter2@a:1,b:2/db?sslpassword=hunter2", Prefix: "eu"}.Location()
	if want := "a:1,b:2/db table eu_store"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	for _, url := range []string{
		"", "host=a password=hunter2", "postgres://me:x@hunter2@a/db", "postgres://me:1/hunter2@a/db", "postgres://me:1?hunter2@a/db",
		"postgres://me:hunter2%zz@a/db", "postgres://me:hunter2@a/db?sslmode=always", "postgres://me:hunter2@a/db?sslrootcert=/missing",
	} {
		if got, err := (Config{URL: url}).Location(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %q and %v", url, got, err)
		}
	}
}
