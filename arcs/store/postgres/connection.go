package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// connectTimeout is for each host, unless the URL has a connect_timeout.
	connectTimeout = 3 * time.Second
	requestTimeout = 5 * time.Second
	// idleConnections is one each for the log, snapshots and polling.
	idleConnections = 3
)

var (
	errSilent     = fmt.Errorf("PostgreSQL gave no answer in %v: it is unreachable, or waits for a synchronous standby", requestTimeout)
	errNoManifest = errors.New("the table has no manifest row, or the server is a standby")
)

// database keeps a few connections. A pool would spend a round trip on testing
// one that was idle, and would wait for one that hangs when it is closed.
type database struct {
	config *pgconn.Config
	// tableName has no schema. Each connection looks that up.
	tableName string
	idle      chan *connection

	warn        func(error)
	warnOfTwins sync.Once
}

type connection struct {
	*pgconn.PgConn
	table table
	// warning is the latest that the server sent.
	warning *pgconn.Notice
	// notified hears notifications, if it is set.
	notified func(payload string)
}

// connecting marks the context of a dial that is meant to open a session.
type connecting struct{}

func newDatabase(config *pgconn.Config, tableName string, warn func(error)) *database {
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "caddy-arcs")
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		err := pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn)
		if errors.Is(err, pgconn.ErrReadOnlyConnection) {
			return fmt.Errorf("%w: name the primary, not a standby", err)
		}
		return err
	}
	// When a request times out, pgx dials again to cancel it. A commit that waits
	// for its standby would then become visible without being replicated.
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if ctx.Value(connecting{}) == nil {
			return nil, errors.ErrUnsupported
		}
		return dial(ctx, network, address)
	}
	return &database{config: config, tableName: tableName, warn: warn, idle: make(chan *connection, idleConnections)}
}

// connect returns a connection that has found its table.
func (d *database) connect(ctx context.Context) (*connection, error) {
	c, config := new(connection), d.config.Copy()
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.SeverityUnlocalized == "WARNING" {
			c.warning = notice
		}
	}
	config.OnNotification = func(_ *pgconn.PgConn, notification *pgconn.Notification) {
		if c.notified != nil {
			c.notified(notification.Payload)
		}
	}
	var err error
	if c.PgConn, err = pgconn.ConnectConfig(context.WithValue(ctx, connecting{}, true), config); err != nil {
		return nil, err
	}
	if err := d.openTable(ctx, c); err != nil {
		return nil, d.finish(c, err)
	}
	return c, nil
}

// use runs a request that is safe to repeat. It does so once if an idle
// connection has been closed, or the table dropped, since its last use.
func (d *database) use(ctx context.Context, request func(*connection) error) error {
	select {
	case c := <-d.idle:
		if err := d.finish(c, request(c)); err == nil || ctx.Err() != nil || errors.Is(err, errSilent) || isCode(err, lockNotAvailable) {
			return err
		}
	default:
	}
	c, err := d.connect(ctx)
	if err != nil {
		return err
	}
	return d.finish(c, request(c))
}

// finish keeps a connection that worked. One that failed casts doubt on the rest.
func (d *database) finish(c *connection, err error) error {
	if err != nil {
		c.close()
		d.closeIdle()
		return err
	}
	select {
	case d.idle <- c:
	default:
		c.close()
	}
	return nil
}

func (d *database) Close() error {
	d.closeIdle()
	return nil
}

func (d *database) closeIdle() {
	for {
		select {
		case c := <-d.idle:
			c.close()
		default:
			return
		}
	}
}

func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	c.Close(ctx)
	// After a timeout, pgx would keep it open while it waits for the server.
	c.Conn().Close()
}

// transact runs statements as one transaction in one round trip, and returns
// their results. They are unnamed, since a pooler loses prepared ones.
func (c *connection) transact(ctx context.Context, statements ...statement) ([]*pgconn.Result, error) {
	batch := new(pgconn.Batch)
	batch.ExecParams(begin, nil, nil, nil, nil)
	batch.ExecParams(settings, nil, nil, nil, nil)
	for _, s := range statements {
		s.addTo(batch, c.table.name)
	}
	batch.ExecParams("commit", nil, nil, nil, nil)

	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, errSilent)
	defer cancel()
	c.warning = nil
	results, err := c.ExecBatch(ctx, batch).ReadAll()
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case isCode(err, lockNotAvailable):
		return nil, fmt.Errorf("another session holds up %s, perhaps waiting for a synchronous standby: %w", c.table.name, err)
	case err != nil:
		return nil, err
	case c.warning != nil && c.warning.Routine == "SyncRepWaitForLSN":
		// A warning is all that tells such a commit from a replicated one.
		return nil, fmt.Errorf("the commit may not be replicated: %s", c.warning.Message)
	}
	return results[2 : len(results)-1], nil
}

// exec runs one statement outside a transaction.
func (c *connection) exec(ctx context.Context, timeout time.Duration, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c.warning = nil
	return c.Exec(ctx, withTable(sql, c.table.name)).Close()
}

func withTable(sql, table string) string { return strings.ReplaceAll(sql, "{table}", table) }

const lockNotAvailable = "55P03"

func isCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}
