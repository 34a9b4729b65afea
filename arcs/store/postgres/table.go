package postgres

import (
	"context"
	"fmt"
	"strings"
)

// table is where a connection found the log.
type table struct {
	// name includes the schema, and is quoted for SQL.
	name string
	// channel carries the notifications of new batches.
	channel string
}

// openTable finds the log's table, and makes it if the database has none of that
// name in any schema. Roles can have different search paths, so a node that looked
// only at its own would begin a second log, and grant the same seats again.
func (d *database) openTable(ctx context.Context, c *connection) error {
	c.table = table{name: d.tableName}
	found, elsewhere, err := c.findTables(ctx, d.tableName)
	if err == nil && found == nil && elsewhere == nil {
		if _, err = c.transact(ctx, with(createTable)); err == nil {
			found, elsewhere, err = c.findTables(ctx, d.tableName)
		}
	}
	others := strings.Join(elsewhere, " and ")
	switch {
	case err != nil:
		return err
	case found == nil && elsewhere == nil:
		return fmt.Errorf("the table %s was dropped as soon as it was made", d.tableName)
	case found == nil:
		return fmt.Errorf("the database already has %s, in a schema that this role may not use or that is not on its search_path: "+
			"to share those leases, grant the role USAGE on the schema and SELECT, INSERT, UPDATE and DELETE on the table, "+
			"and add search_path=<schema> to the URL; to keep other leases, choose another prefix", others)
	case elsewhere != nil:
		// Either table may hold leases that are in use, so neither can be refused.
		d.warnOfTwins.Do(func() {
			d.warn(fmt.Errorf("this node uses %s, but the database also has %s, and nodes that use different tables share no limit: "+
				"give all nodes one search_path and drop the other table, or move separate installations to separate prefixes", found.name, others))
		})
	}
	c.table = *found
	// Taking the lock is a write. So its commit waits until the standby has all
	// that is visible, which after a restart is more than was replicated.
	_, err = c.transact(ctx, with(addManifest), with(lock))
	return err
}

// findTables returns the table that the search path leads to, if any, and the names of the rest.
func (c *connection) findTables(ctx context.Context, name string) (found *table, elsewhere []string, err error) {
	results, err := c.transact(ctx, with(listTables, text(name)))
	if err != nil {
		return nil, nil, err
	}
	for _, row := range results[0].Rows {
		if onPath := row[0][0] == 1; onPath && found == nil {
			found = &table{name: string(row[1]), channel: string(row[2])}
		} else {
			elsewhere = append(elsewhere, string(row[1]))
		}
	}
	return found, elsewhere, nil
}
