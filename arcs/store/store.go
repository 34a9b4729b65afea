// Package store defines where an engine keeps its log. A store orders and
// keeps opaque batches; it knows nothing of leases.
package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// MaxRecordBytes bounds a batch and a snapshot part. Neither is ever empty.
const MaxRecordBytes = 1 << 20

// CheckSize says why a store cannot take a batch or a part.
func CheckSize(record []byte) error {
	if len(record) == 0 || len(record) > MaxRecordBytes {
		return fmt.Errorf("cannot store a record of %d bytes: the range is 1 to %d", len(record), MaxRecordBytes)
	}
	return nil
}

// Store is an ordered log of batches numbered from 1, with a snapshot that
// stands for its beginning. One goroutine calls Append, Read and LoadSnapshot;
// another may call SaveSnapshot meanwhile. Bytes passed in either direction
// are only valid during the call.
type Store interface {
	// Append durably adds a batch if index is next, and otherwise returns
	// ErrConflict. After any other error the batch may or may not be in the
	// log; the next Read that succeeds tells which. On a Shared store, it may
	// still arrive for as long as its index is next.
	Append(ctx context.Context, index uint64, batch []byte) error

	// Read passes the batches from the given index to the log's end, in order,
	// and only durable ones. It returns ErrTrimmed if the first is gone. Reading
	// from one past the end passes nothing; from further on, it returns ErrRewound.
	Read(ctx context.Context, from uint64, each func(index uint64, batch []byte) error) error

	// SaveSnapshot atomically replaces the snapshot with one that stands for the
	// batches up to index, and then may trim those. It keeps the present
	// snapshot if that is no older, or if parts yields an error.
	SaveSnapshot(ctx context.Context, index uint64, parts iter.Seq2[[]byte, error]) error

	// LoadSnapshot passes the snapshot's parts in order and returns its index,
	// or 0 if there is none.
	LoadSnapshot(ctx context.Context, each func(part []byte) error) (index uint64, err error)

	// Close frees the store. No other call is in progress.
	Close() error
}

// Shared is a Store that several nodes use at once. Its Read sees every Append
// that was acknowledged to any node before the Read began. Opening one needs no
// connection, and every call ends soon after its context does.
//
// Its server may lose the latest batches, in a restore or a failover, and other
// nodes may then write new ones at those indexes. The store goes on working, but
// builds nothing on a batch that it last passed or took with other bytes than the
// log has now: Append returns ErrConflict, and SaveSnapshot ErrRewound. It tells
// batches apart by their first 16 bytes, and LoadSnapshot makes it forget them.
type Shared interface {
	Store

	// Watch calls heard with the index of each new batch, or of the latest of
	// several, until ctx ends. It connects again by itself, and each time that it
	// may have missed a batch, or finds that the log has gone back, it calls heard with 0.
	// Unless batch is nil, it is what Read would pass for the index, and the caller's to keep.
	Watch(ctx context.Context, heard func(index uint64, batch []byte))
}

// The errors that callers tell apart. Stores wrap them with what and where.
var (
	ErrConflict = errors.New("the batch is not next in the log")
	ErrTrimmed  = errors.New("the log is trimmed past that batch")
	ErrRewound  = errors.New("the log ends before that batch")
	ErrDamaged  = errors.New("the store is damaged")
	ErrNewer    = errors.New("the store was written by a newer version")
	ErrLocked   = errors.New("the store is in use by another process")
)
