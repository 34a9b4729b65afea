package edits

import (
	"encoding/binary"
	"strings"

	"github.com/tidwall/btree"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
)

// Replay depends on these values.
const (
	maxTableBytes = 32 << 20
	// recordBytes is about what a record takes in memory, apart from its names.
	recordBytes = 200
)

type record interface {
	// names returns what the record is filed under. A record about all users has no user.
	names() (user, resource string)
	time() clock.Time
	textBytes() int
}

func (o Opening) names() (user, resource string) { return o.User, o.Resource }
func (o Opening) time() clock.Time               { return o.At }
func (o Opening) textBytes() int                 { return len(o.User) + len(o.Resource) }

func (h History) names() (user, resource string) { return "", h.Latest.Resource }
func (h History) time() clock.Time               { return h.Latest.At }
func (h History) textBytes() int {
	return len(h.Latest.User) + len(h.Latest.Resource) + len(h.Before.User) + len(h.Before.Resource)
}

// table keeps records by their names, and drops the oldest when it is full.
type table[T record] struct {
	byName btree.Map[string, T]
	// byAge has each record's time and then its key.
	byAge  btree.Set[string]
	counts map[string]int
	bytes  int
}

// keyOf joins the names with a control character, which neither can have.
func keyOf(user, resource string) string { return user + "\x00" + resource }

const timeBytes = 8

func ageKey(at clock.Time, key string) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(max(at, 0)))) + key
}

// sizeOf counts the names three times, since both keys have them too.
func sizeOf(r record) int { return recordBytes + 3*r.textBytes() }

func (t *table[T]) get(user, resource string) (T, bool) { return t.byName.Get(keyOf(user, resource)) }

func (t *table[T]) put(r T) {
	user, resource := r.names()
	t.remove(user, resource)
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	key := keyOf(user, resource)
	t.byName.Set(key, r)
	t.byAge.Insert(ageKey(r.time(), key))
	t.counts[user]++
	for t.bytes += sizeOf(r); t.bytes > maxTableBytes; {
		t.remove(t.oldest().names())
	}
}

func (t *table[T]) remove(user, resource string) {
	key := keyOf(user, resource)
	if r, had := t.byName.Delete(key); had {
		t.byAge.Delete(ageKey(r.time(), key))
		t.bytes -= sizeOf(r)
		if t.counts[user]--; t.counts[user] == 0 {
			delete(t.counts, user)
		}
	}
}

func (t *table[T]) oldest() T {
	first, _ := t.byAge.Min()
	r, _ := t.byName.Get(first[timeBytes:])
	return r
}

func (t *table[T]) dropBefore(at clock.Time) {
	for t.byName.Len() > 0 && t.oldest().time() < at {
		t.remove(t.oldest().names())
	}
}

// limit drops a user's oldest record if the user has too many.
func (t *table[T]) limit(user string, most int) {
	if t.counts[user] <= most {
		return
	}
	var oldest T
	prefix, found := keyOf(user, ""), false
	t.byName.Ascend(prefix, func(key string, r T) bool {
		own := strings.HasPrefix(key, prefix)
		if own && (!found || r.time() < oldest.time()) {
			oldest, found = r, true
		}
		return own
	})
	t.remove(oldest.names())
}
