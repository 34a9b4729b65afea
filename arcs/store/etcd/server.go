package etcd

import (
	"context"
	"fmt"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/internal/remote"
)

// server makes each step one transaction. The largest has one record and four
// operations, within etcd's default limits of 1.5 MiB and 128.
type server struct {
	*cluster
	keys    keys
	history history
}

// transact is linearizable, also when it only reads.
func (s *server) transact(ctx context.Context, conditions []clientv3.Cmp, ops ...clientv3.Op) (response *clientv3.TxnResponse, repeated bool, err error) {
	if err := s.checkMayCompact(ctx); err != nil {
		return nil, false, err
	}
	response, repeated, err = ask(ctx, s.cluster, func(ctx context.Context, client *clientv3.Client) (*clientv3.TxnResponse, error) {
		return client.Txn(ctx).If(conditions...).Then(ops...).Commit()
	})
	if err != nil {
		s.term.Store(0) // A cluster that is restored counts its elections anew.
		return nil, false, err
	}
	s.followLeader(response.Header.RaftTerm)
	s.history.noteRevision(response.Header.Revision)
	return response, repeated, nil
}

func (s *server) write(ctx context.Context, conditions []clientv3.Cmp, ops ...clientv3.Op) error {
	_, _, err := s.transact(ctx, conditions, ops...)
	return err
}

// holds is the condition that a key has a value or, if that is empty, is absent.
func holds(key, value string) clientv3.Cmp {
	if value == "" {
		return clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
	}
	return clientv3.Compare(clientv3.Value(key), "=", value)
}

// valueOf returns nil for a key that is absent.
func valueOf(response *pb.ResponseOp) []byte {
	if found := response.GetResponseRange().Kvs; len(found) > 0 {
		return found[0].Value
	}
	return nil
}

func exists(key string) clientv3.Cmp { return clientv3.Compare(clientv3.CreateRevision(key), ">", 0) }

// beginsWith is the conditions that a key's value is a head and something more.
func beginsWith(key, head string) (conditions []clientv3.Cmp) {
	if head != "" {
		conditions = append(conditions, clientv3.Compare(clientv3.Value(key), ">", head))
	}
	// The client gives a zero byte if no text sorts after all that begin so.
	if end := clientv3.GetPrefixRangeEnd(head); end != "\x00" {
		conditions = append(conditions, clientv3.Compare(clientv3.Value(key), "<", end))
	}
	return conditions
}

func (s *server) Append(ctx context.Context, index uint64, batch, previousHead []byte) (remote.Outcome, error) {
	isNext := append(beginsWith(s.keys.batch(index-1), string(previousHead)), holds(s.keys.last(), number(index-1)))
	if index == 1 {
		isNext = []clientv3.Cmp{holds(s.keys.last(), ""), holds(s.keys.manifest(), ""), holds(s.keys.batch(1), "")}
	}
	response, repeated, err := s.transact(ctx, isNext, clientv3.OpPut(s.keys.batch(index), string(batch)), clientv3.OpPut(s.keys.last(), number(index)))
	switch {
	case err != nil:
		return remote.Unsure, err
	case response.Succeeded:
		s.history.noteBatch(index, batch)
		return remote.Added, nil
	case repeated:
		return remote.Unsure, nil
	}
	return remote.Refused, nil
}

func (s *server) Page(ctx context.Context, from, count uint64) (page remote.Page, err error) {
	response, _, err := s.transact(ctx, nil,
		clientv3.OpGet(s.keys.last()),
		clientv3.OpGet(s.keys.manifest()),
		clientv3.OpGet(s.keys.batch(from), clientv3.WithRange(s.keys.batch(from+count))))
	if err != nil {
		return page, err
	}
	if last := valueOf(response.Responses[0]); last != nil {
		if page.Last, err = strconv.ParseUint(string(last), 10, 64); err != nil || string(last) != number(page.Last) {
			return page, fmt.Errorf("the key %s holds no index: %w", s.keys.last(), store.ErrDamaged)
		}
	}
	page.Manifest = valueOf(response.Responses[1])
	for _, found := range response.Responses[2].GetResponseRange().Kvs {
		index, err := s.keys.indexOf(found.Key)
		if err != nil {
			return page, err
		}
		page.Batches = append(page.Batches, remote.Batch{Index: index, Data: found.Value})
		s.history.noteBatch(index, found.Value)
	}
	return page, nil
}

func deleteRange(from, before string) clientv3.Op {
	return clientv3.OpDelete(from, clientv3.WithRange(before))
}

func (s *server) Trim(ctx context.Context, manifest []byte, from, through uint64) error {
	return s.write(ctx, []clientv3.Cmp{holds(s.keys.manifest(), string(manifest))}, deleteRange(s.keys.batch(from), s.keys.batch(through+1)))
}

func (s *server) PutPart(ctx context.Context, snapshot remote.Snapshot, position int, part []byte) error {
	s.history.notePart(part)
	var conditions []clientv3.Cmp
	if position > 0 {
		conditions = append(conditions, exists(s.keys.part(snapshot, position-1)))
	}
	return s.write(ctx, conditions, clientv3.OpPut(s.keys.part(snapshot, position), string(part)))
}

func (s *server) Part(ctx context.Context, snapshot remote.Snapshot, position int) ([]byte, error) {
	response, _, err := s.transact(ctx, nil, clientv3.OpGet(s.keys.part(snapshot, position)))
	if err != nil {
		return nil, err
	}
	return valueOf(response.Responses[0]), nil
}

func (s *server) Discard(ctx context.Context, snapshot remote.Snapshot) error {
	return s.write(ctx, nil, clientv3.OpDelete(s.keys.partsOf(snapshot), clientv3.WithPrefix()))
}

func (s *server) Publish(ctx context.Context, change remote.Change) error {
	conditions := []clientv3.Cmp{holds(s.keys.manifest(), string(change.OldManifest))}
	if change.Next.Parts > 0 {
		conditions = append(conditions, exists(s.keys.part(change.Next, change.Next.Parts-1)))
	}
	previous, next := s.keys.partsOf(change.Previous), s.keys.partsOf(change.Next)
	return s.write(ctx, conditions,
		clientv3.OpPut(s.keys.manifest(), string(change.NewManifest)),
		deleteRange(s.keys.partsAt(0), previous),
		deleteRange(clientv3.GetPrefixRangeEnd(previous), next),
		deleteRange(clientv3.GetPrefixRangeEnd(next), s.keys.partsAt(change.Next.Index+1)))
}
