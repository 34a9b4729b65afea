package etcd

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/storetest"
)

// sortedLast spells an endpoint so that it sorts after those at 127.0.0.1.
func sortedLast(endpoint string) string {
	return strings.Replace(endpoint, "127.0.0.1", "localhost", 1)
}

// startFailingMember answers every request with one error. A real member says
// "too many requests" only when it is thousands of entries behind.
func startFailingMember(t *testing.T, failure error) (endpoint string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	member := grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return failure }))
	go func() { _ = member.Serve(listener) }()
	t.Cleanup(member.Stop)
	return "http://" + listener.Addr().String()
}

func TestPassesOverAMemberThatCannotServe(t *testing.T) {
	t.Parallel()
	cluster := servers.StartEtcd(t, 1)
	working, learner := sortedLast(cluster.Endpoints()[0]), cluster.AddLearner()
	faulty := map[string]string{"not supported for learner": learner}
	for _, failure := range []error{
		rpctypes.ErrGRPCRequestTooManyRequests, rpctypes.ErrGRPCNotCapable, rpctypes.ErrGRPCNotLeader, rpctypes.ErrGRPCCorrupt,
		rpctypes.ErrGRPCRequestTooLarge, rpctypes.ErrGRPCTooManyOps, rpctypes.ErrGRPCInvalidAuthToken, rpctypes.ErrGRPCStopped,
	} {
		faulty[rpctypes.ErrorDesc(failure)] = startFailingMember(t, failure)
	}
	stores := 0
	for cause, endpoint := range faulty {
		t.Run(cause, func(t *testing.T) {
			for _, credential := range []string{"", "unused"} {
				stores++
				config := Config{Endpoints: []string{working, endpoint}, Prefix: fmt.Sprint("store", stores), Username: credential, Password: credential}
				d := storetest.Drive(t, Open, config)
				d.Add(1)
				d.Snapshot(2)
				d.WantRead(1, nil)
			}
		})
	}

	t.Run("and says what each member answered if none can", func(t *testing.T) {
		small := faulty[rpctypes.ErrRequestTooLarge.Error()]
		err := storetest.Drive(t, Open, Config{Endpoints: []string{learner, small}}).WantRefusal("etcd at " + learner + ": etcdserver: rpc not supported for learner")
		if !strings.Contains(err.Error(), "etcd at "+small) || !strings.Contains(err.Error(), "--max-request-bytes") {
			t.Errorf("the second member's fault is not in %v", err)
		}
	})
}
