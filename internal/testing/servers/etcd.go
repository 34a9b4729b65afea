package servers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

var etcdSoftware = software{
	variable: "ARCS_ETCD_BIN",
	usual:    "/opt/caddy-arcs-etcd/bin",
	howToGet: "run `micromamba create -p /opt/caddy-arcs-etcd -c conda-forge etcd`, or put a release from etcd.io on the PATH",
}

// Etcd is a cluster, whose members are numbered from 0.
type Etcd struct {
	t       T
	program string
	flags   []string
	tls     *tls.Config
	members []*etcdMember
	// learners copy the log, but have no vote and serve no request.
	learners []*etcdMember
}

type etcdMember struct {
	*process
	name, endpoint, peer string
	client               *clientv3.Client
}

// StartEtcd starts a cluster with etcd's default settings, and any flags.
func StartEtcd(t T, members int, flags ...string) *Etcd {
	t.Helper()
	return startEtcd(t, members, "http://", nil, flags)
}

// StartEtcdTLS starts one member that demands TLS and a client certificate.
func StartEtcdTLS(t T, c *Certificates) *Etcd {
	t.Helper()
	return startEtcd(t, 1, "https://", c.Client, []string{"--client-cert-auth", "--trusted-ca-file", c.CA, "--cert-file", c.Certificate, "--key-file", c.Key})
}

func startEtcd(t T, members int, scheme string, secure *tls.Config, flags []string) *Etcd {
	t.Helper()
	e := &Etcd{t: t, program: etcdSoftware.find(t, "etcd"), flags: flags, tls: secure}
	for i := range members {
		e.members = append(e.members, e.newMember(fmt.Sprint("member", i), scheme))
	}
	e.startAll()
	return e
}

func (e *Etcd) newMember(name, scheme string) *etcdMember {
	e.t.Helper()
	m := &etcdMember{name: name, endpoint: scheme + freeAddress(e.t), peer: "http://" + freeAddress(e.t)}
	m.process, m.client = newProcess(e.t, newDirectory(e.t), syscall.SIGKILL), e.connect(m.endpoint)
	return m
}

// AddLearner starts a learner in a cluster without TLS, and returns its URL for
// clients. It has no number, and is not among the Endpoints.
func (e *Etcd) AddLearner() string {
	e.t.Helper()
	m, leader := e.newMember(fmt.Sprint("learner", len(e.learners)), "http://"), e.members[e.Leader()]
	// etcd takes no new member until the present ones have been connected for a while.
	leader.await(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_, err := leader.client.MemberAddAsLearner(ctx, []string{m.peer})
		return err
	})
	e.learners = append(e.learners, m)
	e.start(m, "--initial-cluster-state", "existing")
	m.await(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, err := m.client.Status(ctx, m.endpoint)
		return err
	})
	return m.endpoint
}

func (e *Etcd) connect(endpoints ...string) *clientv3.Client {
	const soon = 50 * time.Millisecond
	redial := grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: soon, MaxDelay: soon}, MinConnectTimeout: patience})
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, TLS: e.tls, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{redial}})
	check(e.t, err)
	e.t.Cleanup(func() { client.Close() })
	return client
}

// Endpoints returns each member's URL for clients.
func (e *Etcd) Endpoints() []string {
	var endpoints []string
	for _, m := range e.members {
		endpoints = append(endpoints, m.endpoint)
	}
	return endpoints
}

// Client returns a client of one member, which is closed with the test.
func (e *Etcd) Client(member int) *clientv3.Client { return e.members[member].client }

// Leader waits until a running member leads, and returns its number.
func (e *Etcd) Leader() int {
	e.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if leader := slices.IndexFunc(e.members, (*etcdMember).leads); leader >= 0 {
			return leader
		}
	}
	e.t.Fatalf("etcd elected no leader")
	return 0
}

func (m *etcdMember) leads() bool {
	if !m.running() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	status, err := m.client.Status(ctx, m.endpoint)
	return err == nil && status.Leader == status.Header.MemberId
}

// Kill ends a member at once.
func (e *Etcd) Kill(member int) { e.members[member].kill() }

// Pause freezes a member, whose connections stay open.
func (e *Etcd) Pause(member int) { e.members[member].pause() }

// Resume lets a paused member go on.
func (e *Etcd) Resume(member int) { e.members[member].resume() }

// Restart kills a member if it runs, and starts it. If that makes a majority,
// it waits until the member serves.
func (e *Etcd) Restart(member int) {
	e.t.Helper()
	e.start(e.members[member])
	running := slices.DeleteFunc(slices.Clone(e.members), func(m *etcdMember) bool { return !m.running() })
	if len(running) > len(e.members)/2 {
		e.members[member].await(e.members[member].serves)
	}
}

// identity has the flags that starting and restoring share.
func (e *Etcd) identity(m *etcdMember) []string {
	var cluster []string
	for _, other := range slices.Concat(e.members, e.learners) {
		cluster = append(cluster, other.name+"="+other.peer)
	}
	return []string{"--name", m.name, "--data-dir", m.data(), "--initial-advertise-peer-urls", m.peer, "--initial-cluster", strings.Join(cluster, ",")}
}

func (m *etcdMember) data() string { return m.directory + "/data" }

func (e *Etcd) start(m *etcdMember, flags ...string) {
	e.t.Helper()
	listen := []string{"--listen-peer-urls", m.peer, "--listen-client-urls", m.endpoint, "--advertise-client-urls", m.endpoint}
	m.start(e.program, slices.Concat(e.identity(m), listen, e.flags, flags)...)
}

func (e *Etcd) startAll() {
	e.t.Helper()
	for _, m := range e.members {
		e.start(m)
	}
	for _, m := range e.members {
		m.await(m.serves)
	}
}

func (m *etcdMember) serves() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, err := m.client.Get(ctx, "ready")
	if errors.Is(err, rpctypes.ErrPermissionDenied) || errors.Is(err, rpctypes.ErrUserEmpty) {
		return nil
	}
	return err
}

// Backup saves a snapshot of the running cluster, for Restore.
func (e *Etcd) Backup() string {
	e.t.Helper()
	leader := e.members[e.Leader()]
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	snapshot, err := leader.client.SnapshotWithVersion(ctx)
	check(e.t, err)
	defer snapshot.Snapshot.Close()
	file, err := os.CreateTemp(leader.directory, "*.backup")
	check(e.t, err)
	_, err = io.Copy(file, snapshot.Snapshot)
	check(e.t, errors.Join(err, file.Close()))
	return file.Name()
}

// Restore kills every member, and starts them all from a backup.
func (e *Etcd) Restore(backup string) {
	e.t.Helper()
	tool := etcdSoftware.find(e.t, "etcdutl", "etcdctl")
	for _, m := range e.members {
		m.kill()
	}
	for _, m := range e.members {
		check(e.t, os.RemoveAll(m.data()))
		m.run(tool, append([]string{"snapshot", "restore", backup}, e.identity(m)...)...)
	}
	e.startAll()
}
