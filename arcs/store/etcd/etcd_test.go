package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// must returns what checks the outcome of a call to etcd.
func must[R any](response R, err error) func(*testing.T) R {
	return func(t *testing.T) R {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return response
	}
}

func relayTo(t *testing.T, endpoint string) *servers.Relay {
	return servers.StartRelay(t, strings.TrimPrefix(endpoint, "http://"))
}

func TestConforms(t *testing.T) {
	t.Parallel()
	cluster := servers.StartEtcd(t, 1)
	client, relay := cluster.Client(0), relayTo(t, cluster.Endpoints()[0])
	// A prefix may then look like a folder of another.
	path := strings.NewReplacer("_store", "/batch").Replace
	storetest.RunShared(t, storetest.Server{
		Open: func(prefix string) (store.Shared, error) {
			return Open(Config{Endpoints: []string{relay.Address()}, Prefix: path(prefix)})
		},
		Disconnect: relay.Drop,
		Parts: func(prefix string) int {
			return int(must(client.Get(t.Context(), prefix+"/@chunk/", clientv3.WithPrefix()))(t).Count)
		},
		Erase: func(prefix string) { must(client.Delete(t.Context(), prefix+"/@", clientv3.WithPrefix()))(t) },
		Lose: func(prefix string, index uint64) {
			must(client.Delete(t.Context(), fmt.Sprintf("%s/@batch/%020d", prefix, index)))(t)
		},
	})

	t.Run("trims up to the previous snapshot", func(t *testing.T) {
		d := storetest.Drive(t, Open, Config{Endpoints: cluster.Endpoints()})
		for range 2 {
			d.Add(1)
			d.Add(2)
			d.Snapshot(3)
		}
		d.WantRead(2, store.ErrTrimmed)
		d.WantRead(3, nil)
		if kept := must(client.Get(t.Context(), "arcs/@batch/", clientv3.WithPrefix()))(t).Count; kept != 2 {
			t.Errorf("%d batches are kept, want 2", kept)
		}
	})

	// Users' servers hold this layout. Another needs a new format in the manifest.
	t.Run("keeps its layout", func(t *testing.T) {
		storetest.Drive(t, Open, Config{Endpoints: cluster.Endpoints(), Prefix: "layout"}).WantLayout(`
layout/@batch/00000000000000000002 two
layout/@batch/00000000000000000003 three
layout/@chunk/00000000000000000001/UPLOAD/000000 older
layout/@chunk/00000000000000000002/UPLOAD/000000 first
layout/@chunk/00000000000000000002/UPLOAD/000001 second
layout/@last 00000000000000000003
layout/@manifest {"format":1,"snapshot":{"index":2,"id":"UPLOAD","chunks":2},"trimmed":1}`, func() (text string) {
			for _, found := range must(client.Get(t.Context(), "layout", clientv3.WithPrefix()))(t).Kvs {
				text += fmt.Sprintf("\n%s %s", found.Key, found.Value)
			}
			return text
		})
	})

	for i, c := range []struct {
		key, value string
		want       error
	}{
		{"manifest", `{"format":2,"snapshot":[]}`, store.ErrNewer},
		{"manifest", `{"format":1,"snapshot":{"index":9}}`, store.ErrDamaged},
		{"manifest", "x", store.ErrDamaged},
		{"last", "2", store.ErrDamaged},
		{"last", number(1), store.ErrDamaged},
		{"last", number(3), store.ErrDamaged},
	} {
		t.Run("refuses an altered "+c.key, func(t *testing.T) {
			prefix := fmt.Sprint("altered", i)
			d := storetest.Drive(t, Open, Config{Endpoints: cluster.Endpoints(), Prefix: prefix})
			d.Add(1)
			d.Add(2)
			must(client.Put(t.Context(), prefix+"/@"+c.key, c.value))(t)
			d.WantRead(1, c.want)
		})
	}
}

func TestClean(t *testing.T) {
	got := must(Config{Endpoints: []string{"b", "HTTPS://A:1/", "[::1]", "b:2379"}, Prefix: "/team/"}.Clean())(t)
	if want := []string{"https://[::1]:2379", "https://a:1", "https://b:2379"}; !slices.Equal(got.Endpoints, want) || got.Prefix != "/team" {
		t.Errorf("got %q and %q, want %q and /team", got.Endpoints, got.Prefix, want)
	}
	for _, endpoints := range []string{"", "a:1,b:2", "a/b", "a?b", "unix://a", "me:hunter2@a", "http://a https://b", "http://"} {
		if _, err := (Config{Endpoints: strings.Fields(endpoints)}).Clean(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", endpoints, err)
		}
	}
}

func TestAPasswordIsUnencryptedOnlyIfAskedFor(t *testing.T) {
	for endpoints, refused := range map[string]bool{"a:1": true, "http://a b": true, "http://a": false, "https://a b": false} {
		_, err := Config{Endpoints: strings.Fields(endpoints), Username: "me", Password: "hunter2"}.Clean()
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "unencrypted") {
			t.Errorf("%q gave %v", endpoints, err)
		}
	}
}

func TestSurvivesMembersFailing(t *testing.T) {
	t.Parallel()
	cluster := servers.StartEtcd(t, 3)
	d := storetest.Drive(t, Open, Config{Endpoints: cluster.Endpoints()})
	heard := make(chan uint64, 1000)
	go storetest.Drive(t, Open, Config{Endpoints: cluster.Endpoints()}).Watch(t.Context(), func(index uint64, _ []byte) { heard <- index })
	addAndHear := func() {
		t.Helper()
		d.AddEventually()
		for deadline, index := time.After(time.Minute), uint64(0); index != d.Next()-1; {
			select {
			case index = <-heard:
			case <-deadline:
				t.Fatalf("never heard of batch %d", d.Next()-1)
			}
		}
	}
	addAndHear()
	backup := cluster.Backup()

	leader := cluster.Leader()
	cluster.Pause(leader)
	addAndHear()
	addAndHear()
	cluster.Resume(leader)
	addAndHear()

	leader = cluster.Leader()
	cluster.Kill(leader)
	addAndHear()
	cluster.Restart(leader)
	addAndHear()

	cluster.Restore(backup)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := d.Read(t.Context(), d.Next(), nil)
		if errors.Is(err, store.ErrRewound) {
			break
		}
		if err == nil || time.Now().After(deadline) {
			t.Fatalf("reading after a restore gave %v", err)
		}
	}
}

func TestPassesOverMemberThatHangs(t *testing.T) {
	t.Parallel()
	endpoint := servers.StartEtcd(t, 1).Endpoints()[0]
	first, second := relayTo(t, endpoint), relayTo(t, endpoint)
	d := storetest.Drive(t, Open, Config{Endpoints: []string{first.Address(), second.Address()}})
	d.Add(1)
	first.Cut()
	d.Add(2)
	first.Mend()
	first.Drop()
	second.Cut()
	d.Add(3)

	first.Cut()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := d.Read(ctx, 1, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a read that outlasts its context gave %v", err)
	}
}

func TestStartsWhileDown(t *testing.T) {
	t.Parallel()
	cluster := servers.StartEtcd(t, 1)
	cluster.Kill(0)
	d := storetest.Drive(t, Open, Config{Endpoints: cluster.Endpoints(), Username: "node", Password: "unused"})
	_ = d.WantRefusal("refused")
	cluster.Restart(0)
	d.AddEventually()
}

func TestTLSAndCredentials(t *testing.T) {
	t.Parallel()
	certificates := servers.NewCertificates(t)
	cluster := servers.StartEtcdTLS(t, certificates)
	client, ctx := cluster.Client(0), t.Context()
	for _, user := range []string{"root", "node"} {
		must(client.UserAdd(ctx, user, "hunter2"))(t)
		must(client.RoleAdd(ctx, user))(t)
		must(client.UserGrantRole(ctx, user, user))(t)
	}
	must(client.RoleGrantPermission(ctx, "node", "arcs/", clientv3.GetPrefixRangeEnd("arcs/"), clientv3.PermissionType(clientv3.PermReadWrite)))(t)
	must(client.AuthEnable(ctx))(t)

	good := Config{Endpoints: cluster.Endpoints(), TLS: certificates.Client, Username: "node", Password: "hunter2", HistoryBytes: 1}
	good.Warn = func(err error) { t.Errorf("warned of %v", err) }
	_ = storetest.Drive(t, Open, good).WantRefusal("compaction off")
	good.CompactOthers = true
	// Later versions of etcd keep compaction for root. Unless it is off, the store is then refused.
	if err := storetest.Drive(t, Open, good).Read(ctx, 1, nil); err != nil {
		if !strings.Contains(err.Error(), "compaction off") {
			t.Fatal(err)
		}
		good.KeepHistory = true
	}
	d := storetest.Drive(t, Open, good)
	for range 3 {
		d.Add(1)
		d.Snapshot(2)
	}
	cluster.Restart(0) // which forgets its tokens
	d.AddEventually()
	heard, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	d.Watch(heard, func(index uint64, _ []byte) {
		if index == 0 { // Only a stream says so, and not the polling.
			stop()
		}
	})
	if !errors.Is(heard.Err(), context.Canceled) {
		t.Error("the user could not watch")
	}

	for mention, spoil := range map[string]func(*Config){
		"authentication failed": func(c *Config) { c.Password = "hunter3" },
		"permission denied":     func(c *Config) { c.Prefix = "other" },
		"unknown authority":     func(c *Config) { c.TLS = servers.NewCertificates(t).Client },
		"etcd at https://":      func(c *Config) { c.TLS = c.TLS.Clone(); c.TLS.Certificates = nil },
	} {
		bad := good
		spoil(&bad)
		if err := storetest.Drive(t, Open, bad).WantRefusal(mention); strings.Contains(err.Error(), "hunter") {
			t.Errorf("the password is in %v", err)
		}
	}
}

func TestANewStoreDoesNotCompactOthersUnasked(t *testing.T) {
	t.Parallel()
	cluster := servers.StartEtcd(t, 1)
	open := func(c Config) *storetest.Driver {
		c.Endpoints = cluster.Endpoints()
		return storetest.Drive(t, Open, c)
	}
	for _, prefix := range []string{"a", "a/b", "c"} {
		open(Config{Prefix: prefix}).Add(1)
	}
	for _, key := range []string{"/registry/pods", "b", "z/@"} {
		must(cluster.Client(0).Put(t.Context(), key, "theirs"))(t)
		_ = open(Config{Prefix: "new"}).WantRefusal("other programs' keys")
		open(Config{Prefix: "a"}).WantRead(2, nil)
		must(cluster.Client(0).Delete(t.Context(), key))(t)
	}
	must(cluster.Client(0).Put(t.Context(), "b", "theirs"))(t)
	open(Config{Prefix: "on", CompactOthers: true}).Add(1)
	open(Config{Prefix: "off", KeepHistory: true}).Add(1)
}

func TestSpace(t *testing.T) {
	t.Parallel()
	const quota, record = 24 << 20, 64 << 10
	cluster := servers.StartEtcd(t, 1, fmt.Sprint("--quota-backend-bytes=", quota))
	client := cluster.Client(0)
	theirs := must(client.Put(t.Context(), "theirs", "1"))(t).Header.Revision
	round := func(d *storetest.Driver) {
		for range 8 {
			d.Add(record)
		}
		d.Snapshot(record)
	}
	config := Config{Endpoints: cluster.Endpoints(), CompactOthers: true, Warn: func(err error) { t.Error(err) }}

	// Neither recent revisions nor the operator's are compacted.
	for _, c := range []Config{{Prefix: "recent", CompactOthers: true}, {Prefix: "kept", KeepHistory: true, HistoryBytes: 1}} {
		c.Endpoints = config.Endpoints
		d := storetest.Drive(t, Open, c)
		round(d)
		round(d)
		must(client.Get(t.Context(), "theirs", clientv3.WithRev(theirs)))(t)
	}

	// Either limit lets the quota's worth pass through.
	for _, limit := range []func(*Config){
		func(c *Config) { c.Prefix, c.HistoryBytes = "bytes", 1<<20 },
		func(c *Config) { c.Prefix, c.HistoryAge = "age", time.Nanosecond },
	} {
		limited := config
		limit(&limited)
		d := storetest.Drive(t, Open, limited)
		for range quota / (8 * record) {
			round(d)
			// etcd frees pages only between its commits, ten times a second.
			time.Sleep(25 * time.Millisecond)
		}
	}

	d := storetest.Drive(t, Open, config)
	var err error
	for index := uint64(1); err == nil && index < 1000; index++ {
		err = d.Append(t.Context(), index, make([]byte, store.MaxRecordBytes))
	}
	if err == nil || !strings.Contains(err.Error(), "etcdctl alarm disarm") {
		t.Errorf("a full etcd gave %v", err)
	}
}
