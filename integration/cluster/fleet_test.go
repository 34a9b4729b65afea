//go:build ci && unix && !race

package cluster

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/model"
)

const (
	admitted    = http.StatusOK
	full        = http.StatusTooManyRequests
	unavailable = http.StatusServiceUnavailable
)

// wallOffsets are how wrong each node's clock is, in every test.
var wallOffsets = []time.Duration{0, 5 * time.Hour, -3 * time.Hour}

// node is one Caddy. Its API is that of the default application.
type node struct {
	*h.Server
	t       *testing.T
	api     h.API
	network *network
	config  string
}

type fleet []*node

var prefixes atomic.Int32

// newFleet prepares three nodes with these directives, on a prefix of their own.
// With no database, each has its own file store.
func newFleet(t *testing.T, db database, directives string) (f fleet) {
	t.Helper()
	prefix := fmt.Sprint("fleet", prefixes.Add(1))
	for _, offset := range wallOffsets {
		n, store := &node{t: t}, "store file"
		if db != nil {
			n.network = startNetwork(t, db.addresses())
			store = db.directive(n.network.addresses, prefix)
		}
		n.config = h.Global(fmt.Sprintf("%s\napplication model {\nmax_users %d\n}", store, model.MaxUsers)) +
			h.Site("@api path /default /model\nhandle @api {\narcs_api\n}\nhandle {\n"+directives+"\n}")
		n.Server = h.New(t, n.config)
		n.Program, n.api = []string{binary(t)}, n.API("/default")
		n.Env = append(n.Env, "WALL_OFFSET="+offset.String())
		f = append(f, n)
	}
	return f
}

func startFleet(t *testing.T, db database, directives string) fleet {
	t.Helper()
	f := newFleet(t, db, directives)
	f.start()
	return f
}

func (f fleet) start() {
	for _, n := range f {
		n.Start()
	}
	f.awaitService()
}

func (f fleet) awaitService() {
	for _, n := range f {
		n.awaitInfo()
	}
}

func (n *node) pause()  { h.Check(n.t, syscall.Kill(n.PID(), syscall.SIGSTOP)) }
func (n *node) resume() { h.Check(n.t, syscall.Kill(n.PID(), syscall.SIGCONT)) }

func (n *node) awaitInfo() (info h.Info) {
	n.t.Helper()
	h.Eventually(n.t, "the node answers Info", func() bool {
		var err error
		info, err = n.api.TryInfo("", "")
		return err == nil
	})
	return info
}

// agreement returns the Info of a moment at which nothing changed, and an error
// unless every node gave the same, times included.
func (f fleet) agreement() (info h.Info, err error) {
	var others []h.Info
	h.Eventually(f[0].t, "Info stands still", func() bool {
		info, others = f[0].awaitInfo(), nil
		for _, n := range f[1:] {
			others = append(others, n.awaitInfo())
		}
		return reflect.DeepEqual(info, f[0].awaitInfo())
	})
	for i, other := range others {
		if !reflect.DeepEqual(info, other) {
			return info, fmt.Errorf("%w: node 0 has %s, and node %d has %s", errDisagreement, onlyIn(info, other), i+1, onlyIn(other, info))
		}
	}
	return info, nil
}

func onlyIn(a, b h.Info) string {
	users := slices.DeleteFunc(slices.Clone(a.Users), func(u h.User) bool { return slices.Contains(b.Users, u) })
	bindings := slices.DeleteFunc(slices.Clone(a.Bindings), func(r h.Binding) bool { return slices.Contains(b.Bindings, r) })
	return fmt.Sprintf("%.500s", fmt.Sprint(users, bindings))
}

func (f fleet) expectHolders(resource string, want ...string) {
	t := f[0].t
	t.Helper()
	info, err := f.agreement()
	h.Check(t, err)
	h.ExpectHolders(t, info, resource, want...)
}
