package postgres

// In these statements, {table} stands for the table's name. All is in one table,
// so that no dump or DROP can take a part of the store.
const (
	// namesakes are the tables of all schemas, to be narrowed down by name. Any role may list them.
	namesakes = `pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
		where c.relkind in ('r', 'p', 'v') and c.relpersistence <> 't' and c.relname`

	// listTables says of each whether it is on the search path, and gives its full
	// name and its channel. The one that the path leads to comes first.
	listTables = `select n.nspname = any(current_schemas(false)), format('%I.%I', n.nspname, c.relname), 'arcs_' || md5(n.nspname || '.' || c.relname)
		from ` + namesakes + ` = $1::name order by array_position(current_schemas(false), n.nspname), n.nspname`

	// createTable takes a name with no schema. Its lock is one for the whole
	// database, so of racing nodes only one makes a table. Truncation is off because
	// it locks the table, and compression because it delays appends.
	createTable = `do $$ begin
		perform pg_advisory_xact_lock(hashtext('caddy-arcs {table}'));
		if not exists (select from ` + namesakes + ` = '{table}') then
			create table {table} (
				kind text collate "C" not null,
				batch bigint not null default 0,
				snapshot text collate "C" not null default '',
				part integer not null default 0,
				data bytea not null,
				primary key (kind, batch, snapshot, part)
			) with (vacuum_truncate = false, toast.vacuum_truncate = false);
			alter table {table} alter data set storage external;
		end if;
	end $$`

	addManifest = `insert into {table} (kind, data) values ('manifest', '') on conflict do nothing`

	// begin overrides the database's default, since each statement must see what
	// was committed while the one before it waited for a lock.
	begin = `begin isolation level read committed`

	// settings last for one transaction, so they hold behind a pooler. The
	// keepalives free the lock of a node that vanishes in mid-request. The table
	// is refilled too fast for its statistics to guide the planner.
	settings = `select
		set_config('synchronous_commit', case current_setting('synchronous_commit') when 'remote_apply' then 'remote_apply' else 'on' end, true),
		set_config('lock_timeout', '3s', true),
		set_config('tcp_keepalives_idle', '2', true),
		set_config('tcp_keepalives_interval', '1', true),
		set_config('enable_seqscan', 'off', true),
		set_config('enable_bitmapscan', 'off', true)`

	// lock makes writers take turns. It leaves no dead row, as an update would.
	lock = `select from {table} where kind = 'manifest' for update`

	lastBatch = `coalesce((select batch from {table} where kind = 'batch' order by batch desc limit 1), 0)`

	appendBatch = `insert into {table} (kind, batch, data)
		select 'batch', $1, $2 where exists (select from {table} where kind = 'manifest')
		and coalesce((select batch = $1 - 1 and substring(data for length($3)) = $3
			from {table} where kind = 'batch' order by batch desc limit 1), $1 = 1)
		returning pg_notify($4, batch::text)`

	// readPage finds no manifest on a standby, which a pooler may have switched to.
	readPage = `select true, ` + lastBatch + `, data from {table} where kind = 'manifest' and not pg_is_in_recovery()
		union all select false, batch, data from {table} where kind = 'batch' and batch >= $1 and batch < $2`

	trim = `delete from {table} where kind = 'batch' and batch between $2 and $3
		and exists (select from {table} where kind = 'manifest' and data = $1)`

	putPart = `insert into {table} (kind, batch, snapshot, part, data) select 'chunk', $1, $2, $3, $4
		where $3 = 0 or exists (select from {table} where kind = 'chunk' and batch = $1 and snapshot = $2 and part = $3 - 1)
		on conflict do nothing`

	readPart = `select data from {table} where kind = 'chunk' and batch = $1 and snapshot = $2 and part = $3`
	discard  = `delete from {table} where kind = 'chunk' and batch = $1 and snapshot = $2`

	publish = `update {table} set data = $2 where kind = 'manifest' and data = $1
		and ($5 = 0 or exists (select from {table} where kind = 'chunk' and batch = $3 and snapshot = $4 and part = $5 - 1))`

	sweep = `delete from {table} where kind = 'chunk' and batch <= $2 and snapshot not in ($3, $4)
		and exists (select from {table} where kind = 'manifest' and data = $1)`

	vacuum = `vacuum (skip_locked) {table}`
)
