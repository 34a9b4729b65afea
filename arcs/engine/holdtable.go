package engine

import (
	"hash/maphash"
	"sync/atomic"
)

const (
	// shards keeps each resizing short, since it is done under the engine's lock.
	shards        = 256
	fewestBuckets = 8
	// mostSpare is how many buckets a shard may have for each hold before it shrinks.
	mostSpare = 8
)

var userSeed, resourceSeed = maphash.MakeSeed(), maphash.MakeSeed()

// holdTable chains the holds through themselves, so it keeps no keys. It changes
// only under the engine's lock. Without that lock, find may miss a hold whose
// shard is being resized, or give one that has just been dropped.
type holdTable struct {
	shards [shards]atomic.Pointer[buckets]
	counts [shards]int
}

// buckets has a length that is a power of two.
type buckets []atomic.Pointer[hold]

// locate leaves the application out, since a config has few.
func locate(user, resource string) (shard, hash uint64) {
	hash = maphash.String(userSeed, user) ^ maphash.String(resourceSeed, resource)
	return hash % shards, hash / shards
}

func (b buckets) chain(hash uint64) *atomic.Pointer[hold] { return &b[hash&uint64(len(b)-1)] }

func (b buckets) push(hash uint64, h *hold) {
	h.chained.Store(b.chain(hash).Load())
	b.chain(hash).Store(h)
}

// each lets do move or remove the hold that it is given.
func (b *buckets) each(do func(*hold)) {
	for i := 0; b != nil && i < len(*b); i++ {
		for h := (*b)[i].Load(); h != nil; {
			next := h.chained.Load()
			do(h)
			h = next
		}
	}
}

func (t *holdTable) find(of subject) *hold {
	shard, hash := locate(of.user, of.resource)
	b := t.shards[shard].Load()
	if b == nil {
		return nil
	}
	h := b.chain(hash).Load()
	for h != nil && h.subject() != of {
		h = h.chained.Load()
	}
	return h
}

func (t *holdTable) add(h *hold) {
	shard, hash := locate(h.user, h.resource)
	t.counts[shard]++
	t.fit(shard).push(hash, h)
}

// remove leaves the hold's own link, for a reader that has got that far.
func (t *holdTable) remove(h *hold) {
	shard, hash := locate(h.user, h.resource)
	link := t.shards[shard].Load().chain(hash)
	for link.Load() != h {
		link = &link.Load().chained
	}
	link.Store(h.chained.Load())
	t.counts[shard]--
	t.fit(shard)
}

// fit resizes a shard, if its count calls for that.
func (t *holdTable) fit(shard uint64) buckets {
	old, count, size := t.shards[shard].Load(), t.counts[shard], fewestBuckets
	switch {
	case old == nil:
	case count > len(*old):
		size = 2 * len(*old)
	case count < len(*old)/mostSpare && len(*old) > fewestBuckets:
		size = len(*old) / 2
	default:
		return *old
	}
	resized := make(buckets, size)
	old.each(func(h *hold) {
		_, hash := locate(h.user, h.resource)
		resized.push(hash, h)
	})
	t.shards[shard].Store(&resized)
	return resized
}

// each lets do remove the hold that it is given.
func (t *holdTable) each(do func(*hold)) {
	var holds []*hold
	for i := range t.shards {
		holds = holds[:0]
		t.shards[i].Load().each(func(h *hold) { holds = append(holds, h) })
		for _, h := range holds {
			do(h)
		}
	}
}
