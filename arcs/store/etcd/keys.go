package etcd

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/internal/remote"
)

// keys is what all of an installation's keys begin with. It ends in a sign that
// no prefix has, so it never begins another installation's.
type keys string

// installationKey matches the keys of any installation. Its group is what they begin with.
var installationKey = regexp.MustCompile(`^([^@]+/@)(last$|manifest$|batch/|chunk/)`)

// number writes an index so that text and numbers sort alike.
func number(index uint64) string { return fmt.Sprintf("%020d", index) }

func (k keys) last() string              { return string(k) + "last" }
func (k keys) manifest() string          { return string(k) + "manifest" }
func (k keys) batches() string           { return string(k) + "batch/" }
func (k keys) batch(index uint64) string { return k.batches() + number(index) }

func (k keys) indexOf(batchKey []byte) (uint64, error) {
	index, err := strconv.ParseUint(strings.TrimPrefix(string(batchKey), k.batches()), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the key %.300q is not a batch: %w", batchKey, store.ErrDamaged)
	}
	return index, nil
}

func (k keys) partsAt(index uint64) string { return string(k) + "chunk/" + number(index) + "/" }

func (k keys) partsOf(s remote.Snapshot) string { return k.partsAt(s.Index) + s.ID + "/" }

func (k keys) part(s remote.Snapshot, position int) string {
	return fmt.Sprintf("%s%06d", k.partsOf(s), position)
}
