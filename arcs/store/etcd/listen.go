package etcd

import (
	"context"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// Listen follows the preferred member, for as long as it is that.
func (s *server) Listen(ctx context.Context, heard func(uint64)) {
	preferred := s.preferred.Load()
	// A member that is cut off from its leader then ends the stream.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	defer context.AfterFunc(preferred.tenure, cancel)()
	_ = s.members[preferred.member].use(ctx, func(ctx context.Context, client *clientv3.Client) error {
		return clientv3.ContextError(ctx, watch(ctx, client, s.keys.last(), heard))
	})
}

// watch opens the stream itself. The client's Watch would wait for a dead member
// to return, and resume at a revision that a restored cluster has not reached.
func watch(ctx context.Context, client *clientv3.Client, key string, heard func(uint64)) error {
	stream, err := pb.NewWatchClient(client.ActiveConnection()).Watch(ctx)
	if err != nil {
		return err
	}
	create := &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte(key)}}
	if err := stream.Send(&pb.WatchRequest{RequestUnion: create}); err != nil {
		return err
	}
	for {
		// etcd cancels a watch that is not permitted, or falls behind a compaction.
		response, err := stream.Recv()
		if err != nil || response.Canceled {
			return err
		}
		var index uint64
		if n := len(response.Events); n > 0 {
			index, _ = strconv.ParseUint(string(response.Events[n-1].Kv.Value), 10, 64) // 0 for a deletion
		}
		heard(index)
	}
}
