package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caddy-arcs/caddy-arcs/arcs/store/internal/remote"
)

const (
	pingInterval  = 5 * time.Second
	vacuumTimeout = time.Minute
)

// server makes each step one transaction.
type server struct{ *database }

// run returns the rows of the last statement.
func (s *server) run(ctx context.Context, statements ...statement) (rows [][][]byte, err error) {
	err = s.use(ctx, func(c *connection) error {
		results, err := c.transact(ctx, statements...)
		if err == nil {
			rows = results[len(results)-1].Rows
		}
		return err
	})
	return rows, err
}

func (s *server) Append(ctx context.Context, index uint64, batch, previousHead []byte) (remote.Outcome, error) {
	outcome, repeated := remote.Unsure, false
	err := s.use(ctx, func(c *connection) error {
		results, err := c.transact(ctx, with(lock), with(appendBatch, bigint(index), bytea(batch), bytea(previousHead), text(c.table.channel)))
		switch {
		case err != nil:
			repeated = true // The batch that a second try finds may be this one.
			return err
		case results[1].CommandTag.RowsAffected() > 0:
			outcome = remote.Added
		case results[0].CommandTag.RowsAffected() == 0:
			return errNoManifest
		case !repeated:
			outcome = remote.Refused
		}
		return nil
	})
	return outcome, err
}

func (s *server) Page(ctx context.Context, from, count uint64) (page remote.Page, err error) {
	err = s.use(ctx, func(c *connection) error {
		results, err := c.transact(ctx, with(readPage, bigint(from), bigint(from+count)))
		if err != nil {
			return err
		}
		page, err = remote.Page{}, errNoManifest
		for _, row := range results[0].Rows {
			if isManifest, index := row[0][0] == 1, binary.BigEndian.Uint64(row[1]); isManifest {
				page.Last, page.Manifest, err = index, row[2], nil
			} else {
				page.Batches = append(page.Batches, remote.Batch{Index: index, Data: row[2]})
			}
		}
		return err
	})
	slices.SortFunc(page.Batches, func(a, b remote.Batch) int { return cmp.Compare(a.Index, b.Index) })
	return page, err
}

func (s *server) Trim(ctx context.Context, manifest []byte, from, through uint64) error {
	_, err := s.run(ctx, with(trim, bytea(manifest), bigint(from), bigint(through)))
	return err
}

func (s *server) PutPart(ctx context.Context, snapshot remote.Snapshot, position int, part []byte) error {
	_, err := s.run(ctx, with(putPart, bigint(snapshot.Index), text(snapshot.ID), bigint(position), bytea(part)))
	return err
}

func (s *server) Part(ctx context.Context, snapshot remote.Snapshot, position int) ([]byte, error) {
	rows, err := s.run(ctx, with(readPart, bigint(snapshot.Index), text(snapshot.ID), bigint(position)))
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0][0], nil
}

func (s *server) Discard(ctx context.Context, snapshot remote.Snapshot) error {
	_, err := s.run(ctx, with(discard, bigint(snapshot.Index), text(snapshot.ID)))
	return err
}

// Publish deletes in a second transaction, so that appends do not wait for that.
func (s *server) Publish(ctx context.Context, change remote.Change) error {
	manifest, next := bytea(change.NewManifest), change.Next
	_, err := s.run(ctx, with(publish, bytea(change.OldManifest), manifest, bigint(next.Index), text(next.ID), bigint(next.Parts)))
	if err == nil {
		_, err = s.run(ctx, with(sweep, manifest, bigint(next.Index), text(next.ID), text(change.Previous.ID)))
	}
	return err
}

// Reclaim does not leave it to autovacuum, which comes once a minute at most.
// For a user who does not own the table, it does nothing.
func (s *server) Reclaim(ctx context.Context) error {
	return s.use(ctx, func(c *connection) error {
		if err := c.exec(ctx, vacuumTimeout, vacuum); err != nil {
			return fmt.Errorf("vacuuming %s: %w", c.table.name, err)
		}
		return nil
	})
}

// Listen passes no batches, since any user of the database can hear and send notifications.
func (s *server) Listen(ctx context.Context, heard func(uint64, []byte)) {
	c, err := s.connect(ctx)
	if err != nil {
		return
	}
	defer c.close()
	if err := c.exec(ctx, requestTimeout, "listen "+c.table.channel); err != nil {
		return
	}
	heard(0, nil)
	c.notified = func(payload string) {
		index, _ := strconv.ParseUint(payload, 10, 64) // 0 if it is not ours
		heard(index, nil)
	}
	for err == nil {
		quiet, cancel := context.WithTimeout(ctx, pingInterval)
		for err == nil {
			err = c.WaitForNotification(quiet)
		}
		cancel()
		if pgconn.Timeout(err) {
			err = c.exec(ctx, requestTimeout, "select")
		}
	}
}
