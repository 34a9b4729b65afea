package servers

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	postgresSoftware  = software{variable: "ARCS_POSTGRES_BIN", usual: "/usr/lib/postgresql/*/bin", howToGet: "run `apt-get install postgresql`"}
	pgbouncerSoftware = software{variable: "ARCS_PGBOUNCER_BIN", usual: "/usr/sbin", howToGet: "run `apt-get install pgbouncer`"}
)

// The superuser needs no password, and any other role does. One named certified
// needs a client certificate instead.
const accessRules = `host all,replication postgres 127.0.0.1/32 trust
hostssl all certified 127.0.0.1/32 cert
host all all 127.0.0.1/32 scram-sha-256
`

// Postgres is a PostgreSQL server.
type Postgres struct {
	*process
	address  string
	settings []string
}

// StartPostgres starts a server with its default settings, and any given as
// name=value.
func StartPostgres(t T, settings ...string) *Postgres {
	t.Helper()
	p := newPostgres(t, settings)
	p.run(p.program("initdb"), "--pgdata", p.data(), "--username", "postgres", "--auth", "trust", "--no-sync", "--no-locale", "--encoding", "UTF8")
	check(t, os.WriteFile(filepath.Join(p.data(), "pg_hba.conf"), []byte(accessRules), 0o600))
	p.Restart()
	return p
}

// StartPostgresTLS starts a server that offers TLS.
func StartPostgresTLS(t T, c *Certificates) *Postgres {
	t.Helper()
	return StartPostgres(t, "ssl=on", "ssl_ca_file="+c.CA, "ssl_cert_file="+c.Certificate, "ssl_key_file="+c.Key)
}

func newPostgres(t T, settings []string) *Postgres {
	t.Helper()
	directory := newDirectory(t)
	disown(t, directory)
	// SIGQUIT is a crash that takes the server's children and shared memory along.
	return &Postgres{address: freeAddress(t), process: newProcess(t, directory, syscall.SIGQUIT), settings: settings}
}

func (p *Postgres) program(name string) string {
	p.t.Helper()
	return postgresSoftware.find(p.t, name)
}

func (p *Postgres) data() string { return filepath.Join(p.directory, "data") }

// Address returns the server's host and port.
func (p *Postgres) Address() string { return p.address }

// URL connects as the superuser.
func (p *Postgres) URL() string { return PostgresURL(p.address) }

// PostgresURL connects as the superuser through another address, such as a Relay's.
func PostgresURL(address string) string {
	return "postgres://postgres@" + address + "/postgres?sslmode=disable"
}

// Query runs statements as the superuser, and returns the first value of the
// last one's result, if it has any.
func (p *Postgres) Query(sql string) string {
	p.t.Helper()
	value, err := query(p.address, sql)
	check(p.t, err)
	return value
}

func query(address, sql string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, PostgresURL(address))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil || len(results) == 0 || len(results[len(results)-1].Rows) == 0 {
		return "", err
	}
	return string(results[len(results)-1].Rows[0][0]), nil
}

func (p *process) awaitPostgres(address string) {
	p.t.Helper()
	p.await(func() error {
		_, err := query(address, "select 1")
		return err
	})
}

// Kill ends the server at once, so that its next start is a crash recovery.
func (p *Postgres) Kill() { p.kill() }

// Restart kills the server if it runs, starts it, and waits until it serves.
func (p *Postgres) Restart() {
	p.t.Helper()
	host, port, _ := net.SplitHostPort(p.address)
	args := []string{"-D", p.data(), "-h", host, "-p", port, "-k", ""}
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	p.start(p.program("postgres"), args...)
	p.awaitPostgres(p.address)
}

// Backup copies the running server, for Restore.
func (p *Postgres) Backup() string {
	p.t.Helper()
	backup, err := os.MkdirTemp(p.directory, "backup")
	check(p.t, err)
	disown(p.t, backup)
	p.copyTo(backup)
	return backup
}

func (p *Postgres) copyTo(directory string, flags ...string) {
	p.t.Helper()
	p.run(p.program("pg_basebackup"), append(flags, "--dbname", p.URL(), "--pgdata", directory, "--checkpoint", "fast", "--no-sync")...)
}

// Restore kills the server and starts it from a backup, which it uses up.
func (p *Postgres) Restore(backup string) {
	p.t.Helper()
	p.kill()
	check(p.t, os.RemoveAll(p.data()))
	check(p.t, os.Rename(backup, p.data()))
	p.Restart()
}

// StartStandby starts a replica that follows the server.
func (p *Postgres) StartStandby() *Postgres {
	p.t.Helper()
	standby := newPostgres(p.t, p.settings)
	p.copyTo(standby.data(), "--write-recovery-conf")
	standby.Restart()
	return standby
}

// FallBehind lets a standby catch up with its primary, and then stops it from
// following. A failover to it loses whatever the primary commits from now on.
func (p *Postgres) FallBehind(primary *Postgres) {
	p.t.Helper()
	p.awaitTrue("pg_last_wal_replay_lsn() >= '" + primary.Query("select pg_current_wal_flush_lsn()") + "'")
	p.awaitTrue("exists (select from pg_stat_wal_receiver)")
	p.Query("alter system set primary_conninfo = ''")
	p.Query("select pg_reload_conf()")
	p.awaitTrue("not exists (select from pg_stat_wal_receiver)")
}

// Promote makes a standby take writes, at its own address.
func (p *Postgres) Promote() {
	p.t.Helper()
	p.Query("select pg_promote(wait => false)")
	p.awaitTrue("not pg_is_in_recovery()")
}

// FailOver kills the server, promotes a standby and moves that to the server's
// address. From then on p is the new primary, and the standby is used up.
func (p *Postgres) FailOver(standby *Postgres) {
	p.t.Helper()
	p.kill()
	standby.Promote()
	standby.kill()
	p.Restore(standby.data())
}

func (p *Postgres) awaitTrue(condition string) {
	p.t.Helper()
	p.await(func() error {
		if p.Query("select "+condition) != "t" {
			return fmt.Errorf("waiting until %s", condition)
		}
		return nil
	})
}

// StartPooler starts PgBouncer in transaction mode, and returns its address.
func (p *Postgres) StartPooler() string {
	p.t.Helper()
	program, address := pgbouncerSoftware.find(p.t, "pgbouncer"), freeAddress(p.t)
	host, serverPort, _ := net.SplitHostPort(p.address)
	_, port, _ := net.SplitHostPort(address)
	config := filepath.Join(p.directory, "pgbouncer.ini")
	check(p.t, os.WriteFile(config, fmt.Appendf(nil, `[databases]
postgres = host=%[1]s port=%[2]s user=postgres
[pgbouncer]
listen_addr = %[1]s
listen_port = %[3]s
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
`, host, serverPort, port), 0o600))
	disown(p.t, config)
	pooler := newProcess(p.t, p.directory, syscall.SIGKILL)
	pooler.start(program, config)
	pooler.awaitPostgres(address)
	return address
}
