package delivery

import (
	"context"
	"math/bits"

	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/events/filter"
)

// mailbox is what one subscription has yet to get: the message being sent, then
// the notice of what it missed, and then the queue.
type mailbox struct {
	// These never change.
	id, filterText, callback string
	declared, addressed      bool
	// filter is nil if the stored one does not compile, and then nothing is passed.
	filter *filter.Filter
	from   uint64
	ctx    context.Context
	close  context.CancelFunc

	expired bool
	last    uint64
	// offered is the last event that was considered, unless its lane's sorted is later.
	offered         uint64
	sending, missed span
	queue           idQueue
	// An addressed mailbox keeps its queue's events in owed. Any other reads them from the journal.
	owed events.Owed
	// busy says that a goroutine is emptying the mailbox.
	busy    bool
	failure string
}

// span is a range of event IDs, or if first is 0, none.
type span struct{ first, last uint64 }

func newMailbox(ctx context.Context, s *events.Subscription, from uint64) *mailbox {
	box := &mailbox{id: s.ID, filterText: s.Filter, callback: s.Callback, declared: s.Declared, addressed: s.Addressed, from: from, offered: from, failure: s.Error}
	box.ctx, box.close = context.WithCancel(ctx)
	var err error
	if box.filter, err = filter.Compile(s.Filter); err != nil {
		box.failure = brief(err)
	}
	return box
}

// serves reports whether the mailbox still belongs to the subscription as it is stored. If the
// stored cursor is ahead of the mailbox's, the subscription must have been ended and made again.
func (b *mailbox) serves(s *events.Subscription) bool {
	return b.filterText == s.Filter && b.callback == s.Callback && b.declared == s.Declared && b.addressed == s.Addressed &&
		(s.Expired || !b.expired) && s.Cursor <= b.cursor()
}

func (b *mailbox) offer(id uint64) {
	if id > b.offered && (!b.expired || id <= b.last) {
		b.queue.push(id)
		b.offered = id
	}
}

// collect takes the latest of what an addressed mailbox is owed.
func (b *mailbox) collect(owed events.Owed) {
	b.owed = owed
	for _, e := range owed.After(b.offered) {
		b.offer(e.ID)
		b.offered = e.ID
	}
}

// lose follows events up to gone leaving the journal. It notes as missed those that the subscriber
// wanted, or that its filter had not yet seen.
func (b *mailbox) lose(gone, sorted uint64) {
	if b.addressed {
		return
	} else if b.expired {
		gone = min(gone, b.last)
	}
	for b.queue.count > 0 && b.queue.first() <= gone {
		id := b.queue.pop()
		b.miss(span{id, id})
	}
	if b.offered = max(b.offered, sorted); b.offered < gone && b.filter != nil {
		b.miss(span{b.offered + 1, gone})
		b.offered = gone
	}
}

func (b *mailbox) miss(lost span) {
	if b.missed.first == 0 {
		b.missed.first = lost.first
	}
	b.missed.last = lost.last
}

func (b *mailbox) empty() bool { return b.missed.first == 0 && b.queue.count == 0 }

// cursor is the last event that needs nothing more.
func (b *mailbox) cursor() uint64 {
	switch {
	case b.filter == nil:
		return b.from
	case b.sending.first > 0:
		return b.sending.first - 1
	case b.missed.first > 0:
		return b.missed.first - 1
	case b.queue.count > 0:
		return b.queue.first() - 1
	case b.expired:
		return min(b.offered, b.last)
	}
	return b.offered
}

func (b *mailbox) progress() events.Progress {
	p := events.Progress{ID: b.id, Cursor: b.cursor(), Backlog: b.queue.count}
	if b.sending.first > 0 {
		p.Backlog++
	}
	if p.Backlog > 0 || !b.empty() || b.filter == nil {
		p.Error = b.failure
	}
	return p
}

// idQueue holds rising IDs as bits, so that a full backlog takes some 64 KB.
type idQueue struct {
	words []word
	count int
}

type word struct{ base, bits uint64 }

func (q *idQueue) push(id uint64) {
	if n := len(q.words); n == 0 || id-q.words[n-1].base >= 64 {
		q.words = append(q.words, word{base: id})
	}
	w := &q.words[len(q.words)-1]
	w.bits |= 1 << (id - w.base)
	q.count++
}

func (q *idQueue) first() uint64 {
	return q.words[0].base + uint64(bits.TrailingZeros64(q.words[0].bits))
}

func (q *idQueue) pop() uint64 {
	id, w := q.first(), &q.words[0]
	if w.bits &= w.bits - 1; w.bits == 0 {
		q.words = q.words[1:]
	}
	q.count--
	return id
}
