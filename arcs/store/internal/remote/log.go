package remote

import (
	"bytes"
	"context"
	"fmt"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// A server cannot limit a page by its bytes. So a read begins with few batches,
// and goes on with as many as their size suggests.
const (
	firstPage   = 16
	longestPage = 256
	pageBytes   = 4 << 20
)

type log struct {
	server Server
	warn   func(error)
	seen   seen
}

// New returns the store on a server. Unless warn is nil, it hears of space that
// could not be freed.
func New(server Server, warn func(error)) store.Shared {
	if warn == nil {
		warn = func(error) {}
	}
	return &log{server: server, warn: warn}
}

func (l *log) Append(ctx context.Context, index uint64, batch []byte) error {
	if err := store.CheckSize(batch); err != nil {
		return err
	}
	outcome, err := l.server.Append(ctx, index, batch, l.seen.headOf(index-1))
	if err == nil && outcome == Unsure {
		outcome, err = l.settle(ctx, index, batch)
	}
	switch {
	case err != nil:
		return err
	case outcome == Refused:
		return fmt.Errorf("batch %d: %w", index, store.ErrConflict)
	}
	l.seen.note(index, batch)
	return nil
}

// settle finds out whose batch has the index.
func (l *log) settle(ctx context.Context, index uint64, batch []byte) (Outcome, error) {
	page, err := l.server.Page(ctx, index, 1)
	switch {
	case err != nil:
		return Unsure, err
	case len(page.Batches) == 0 && index > 0 && index <= page.Last:
		return Unsure, fmt.Errorf("batch %d was trimmed before its writer was known", index)
	case len(page.Batches) > 0 && bytes.Equal(page.Batches[0].Data, batch):
		return Added, nil
	}
	return Refused, nil
}

func (l *log) Read(ctx context.Context, from uint64, each func(uint64, []byte) error) error {
	// The end is fixed by the first page, or a busy log could keep a reader forever.
	var end uint64
	for count := uint64(firstPage); ; {
		page, m, err := l.page(ctx, from, count)
		switch {
		case err != nil:
			return err
		case from <= m.Trimmed:
			return fmt.Errorf("batch %d: %w", from, store.ErrTrimmed)
		case len(page.Batches) > 0 && page.Batches[len(page.Batches)-1].Index > page.Last:
			return fmt.Errorf("there are batches after its last, %d: %w", page.Last, store.ErrDamaged)
		case from > page.Last+1 || page.Last < end:
			return fmt.Errorf("batch %d, when the last is %d: %w", max(from, end), page.Last, store.ErrRewound)
		case end == 0:
			end = page.Last
		}
		largest := 1
		for i := range min(count, page.Last+1-from) {
			if i >= uint64(len(page.Batches)) || page.Batches[i].Index != from {
				return fmt.Errorf("batch %d is missing: %w", from, store.ErrDamaged)
			}
			if err := each(from, page.Batches[i].Data); err != nil {
				return err
			}
			l.seen.note(from, page.Batches[i].Data)
			from, largest = from+1, max(largest, len(page.Batches[i].Data))
		}
		if from > end {
			return nil
		}
		count = uint64(min(longestPage, 1+pageBytes/largest))
	}
}

func (l *log) page(ctx context.Context, from, count uint64) (Page, manifest, error) {
	page, err := l.server.Page(ctx, from, count)
	if err != nil {
		return page, manifest{}, err
	}
	m, err := page.manifest()
	return page, m, err
}

// extent returns a page with no batches.
func (l *log) extent(ctx context.Context) (Page, manifest, error) { return l.page(ctx, 0, 1) }

func (l *log) Close() error { return l.server.Close() }
