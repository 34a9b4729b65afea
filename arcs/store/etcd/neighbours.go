package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const chooseCompaction = "compacting it would remove their old revisions too: " +
	"start etcd with --auto-compaction-retention and write `compaction off`, or write `compaction on` if they need none"

// checkAlone keeps a new store from moving in beside other programs' keys. A
// store that is in use goes on, since it could only stop or fill etcd up.
func (s *server) checkAlone(ctx context.Context) error {
	if own, err := s.firstKey(ctx, string(s.keys), clientv3.WithPrefix()); err != nil || own != "" {
		return err
	}
	for from := "\x00"; ; {
		key, err := s.firstKey(ctx, from, clientv3.WithFromKey())
		if errors.Is(err, rpctypes.ErrPermissionDenied) {
			return errors.New("this user cannot see whether etcd has other programs' keys, and " + chooseCompaction)
		} else if err != nil || key == "" {
			return err
		}
		installation := installationKey.FindStringSubmatch(key)
		if installation == nil {
			return errors.New("etcd has other programs' keys, and " + chooseCompaction)
		}
		from = clientv3.GetPrefixRangeEnd(installation[1])
	}
}

// firstKey returns the empty string if the range has none.
func (s *server) firstKey(ctx context.Context, from string, extent clientv3.OpOption) (string, error) {
	response, _, err := ask(ctx, s.cluster, func(ctx context.Context, client *clientv3.Client) (*clientv3.GetResponse, error) {
		return client.Get(ctx, from, extent, clientv3.WithKeysOnly(), clientv3.WithLimit(1))
	})
	if err != nil || len(response.Kvs) == 0 {
		return "", err
	}
	return string(response.Kvs[0].Key), nil
}
