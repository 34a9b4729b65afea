package etcd

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Listen follows the preferred member, for as long as it is that.
func (s *server) Listen(ctx context.Context, heard func(uint64, []byte)) {
	preferred := s.preferred.Load()
	// A member that is cut off from its leader then ends the stream.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	defer context.AfterFunc(preferred.tenure, cancel)()
	_ = s.members[preferred.member].use(ctx, func(ctx context.Context, client *clientv3.Client) error {
		return clientv3.ContextError(ctx, s.watch(ctx, client, heard))
	})
}

// watch opens the stream itself. The client's Watch would wait for a dead member
// to return, and resume at a revision that a restored cluster has not reached.
func (s *server) watch(ctx context.Context, client *clientv3.Client, heard func(uint64, []byte)) error {
	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(ctx)
	if err != nil {
		return err
	}
	create := &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{
		Key:      []byte(s.keys.batches()),
		RangeEnd: []byte(clientv3.GetPrefixRangeEnd(s.keys.batches())),
		Filters:  []pb.WatchCreateRequest_FilterType{pb.WatchCreateRequest_NODELETE},
	}}
	if err := stream.Send(&pb.WatchRequest{RequestUnion: create}); err != nil {
		return err
	}
	for {
		// etcd cancels a watch that is not permitted, or falls behind a compaction.
		// gRPC ends one whose backlog passes its 4 MiB limit, which is better read in pages.
		response, err := stream.Recv()
		if err != nil || response.Canceled {
			return err
		}
		if response.Created {
			heard(0, nil)
		}
		for _, event := range response.Events {
			index, err := s.keys.indexOf(event.Kv.Key)
			if err != nil {
				return err
			}
			s.history.noteBatch(index, event.Kv.Value)
			heard(index, event.Kv.Value)
		}
	}
}
