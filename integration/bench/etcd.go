package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// etcdServer is one member with default settings, under which it syncs each write.
type etcdServer struct {
	*daemon
	client *clientv3.Client
}

func (s *session) startEtcd() *etcdServer {
	e := &etcdServer{daemon: s.newDaemon()}
	peer := "http://" + s.freeAddress()
	e.run(s.built("etcd"), "--listen-client-urls", e.url(), "--advertise-client-urls", e.url(),
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	e.dial()
	harness.Check(s, e.newLock("contested").call())
	if err := e.newLock("contested").call(); !errors.Is(err, errLocked) {
		s.Fatalf("etcd gave a lock out twice: %v", err)
	}
	// A new lease store refuses to compact an etcd that has others' keys.
	_, err := e.client.Delete(context.Background(), "locks/contested")
	harness.Check(s, err)
	return e
}

func (e *etcdServer) url() string { return "http://" + e.addr }

func (e *etcdServer) dial() {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{e.url()}, Logger: zap.NewNop()})
	harness.Check(e.session, err)
	e.session.Cleanup(func() { client.Close() })
	e.client = client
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

func (e *etcdServer) newLock(key string) *etcdLock {
	lease, err := e.client.Grant(context.Background(), thresholdSeconds)
	harness.Check(e.session, err)
	return &etcdLock{etcd: e.client, key: "locks/" + key, lease: lease.ID}
}

func (l *etcdLock) call() error {
	if l.held = !l.held; !l.held {
		_, err := l.etcd.Delete(context.Background(), l.key)
		return err
	}
	reply, err := l.etcd.Txn(context.Background()).If(clientv3.Compare(clientv3.CreateRevision(l.key), "=", 0)).
		Then(clientv3.OpPut(l.key, "", clientv3.WithLease(l.lease))).Commit()
	if err == nil && !reply.Succeeded {
		return errLocked
	}
	return err
}

// etcdHeartbeat renews a lease on a stream that it keeps open.
type etcdHeartbeat struct {
	stream etcdserverpb.Lease_LeaseKeepAliveClient
	lease  clientv3.LeaseID
}

func (h etcdHeartbeat) call() error {
	if err := h.stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(h.lease)}); err != nil {
		return err
	}
	reply, err := h.stream.Recv()
	if err == nil && reply.TTL <= 0 {
		return errors.New("the lease is gone")
	}
	return err
}

func (e *etcdServer) grpcCases() (locks, heartbeats *benchCase) {
	locks, heartbeats = e.newCase("lock and unlock, etcd by gRPC"), e.newCase("heartbeat, etcd by gRPC")
	for i := range apiClients {
		lock := e.newLock(userName(i))
		stream, err := etcdserverpb.NewLeaseClient(e.client.ActiveConnection()).LeaseKeepAlive(context.Background())
		harness.Check(e.session, err)
		locks.clients, heartbeats.clients = append(locks.clients, lock), append(heartbeats.clients, etcdHeartbeat{stream, lock.lease})
	}
	return locks, heartbeats
}

func (e *etcdServer) gatewayCases() (locks, heartbeats *benchCase) {
	post := func(path, body, want string) exchange {
		return e.exchange(harness.Request{Method: http.MethodPost, Path: "/v3/" + path, Body: body}, want).partly()
	}
	locks, heartbeats = e.newCase("lock and unlock, etcd's gateway"), e.newCase("heartbeat, etcd's gateway")
	for i := range apiClients {
		lock := e.newLock("gateway/" + userName(i))
		key := base64.StdEncoding.EncodeToString([]byte(lock.key))
		txn := fmt.Sprintf(`{"compare":[{"key":%q,"target":"CREATE","createRevision":"0"}],`+
			`"success":[{"requestPut":{"key":%[1]q,"lease":"%d"}}],"failure":[{"requestRange":{"key":%[1]q}}]}`, key, lock.lease)
		take, refused := post("kv/txn", txn, `"succeeded":true`), post("kv/txn", txn, `"response_range"`)
		release := post("kv/deleterange", fmt.Sprintf(`{"key":%q}`, key), `"deleted":"1"`)
		renew := post("lease/keepalive", fmt.Sprintf(`{"ID":"%d"}`, lock.lease), `"TTL":"`+threshold)
		e.play(1, take, refused, release)
		locks.clients = append(locks.clients, &scriptClient{addr: e.addr, script: []exchange{take, release}})
		heartbeats.clients = append(heartbeats.clients, &scriptClient{addr: e.addr, script: []exchange{renew}})
	}
	return locks, heartbeats
}

// fill gives each holder a lease and a key.
func (e *etcdServer) fill(holders int) {
	const writers, keysEach = 256, 100
	harness.Check(e.session, inParallel(writers, func(writer int) error {
		for first := writer * keysEach; first < holders; first += writers * keysEach {
			var puts []clientv3.Op
			for n := first; n < min(first+keysEach, holders); n++ {
				lock := e.newLock(userName(n))
				puts = append(puts, clientv3.OpPut(lock.key, "", clientv3.WithLease(lock.lease)))
			}
			if _, err := e.client.Txn(context.Background()).Then(puts...).Commit(); err != nil {
				return err
			}
		}
		return nil
	}))
}
