// Package postgres keeps a log that several nodes share in a PostgreSQL table.
package postgres

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/internal/remote"
)

// Config says where the log is. Only URL is required.
type Config struct {
	// URL is a postgres:// URL, with any credentials and TLS settings.
	URL string
	// Prefix begins the table's name. The default is arcs.
	Prefix string
	// Warn hears of space that could not be freed, and of a second table for the prefix.
	Warn func(error)
}

// A prefix is written into SQL as it is.
var validPrefix = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,39}$`)

// Table checks the prefix, and returns the table's name.
func (c Config) Table() (string, error) {
	prefix := cmp.Or(c.Prefix, "arcs")
	if !validPrefix.MatchString(prefix) {
		return "", fmt.Errorf("the prefix is %.100q: use up to 40 small letters, digits and _, and no digit first", prefix)
	}
	return prefix + "_store", nil
}

// Location checks the config, and names the log without any secret.
func (c Config) Location() (string, error) {
	table, err := c.Table()
	if err != nil {
		return "", err
	}
	config, err := c.parse()
	if err != nil {
		return "", err
	}
	var hosts []string
	for _, attempt := range attempts(config) {
		hosts = append(hosts, net.JoinHostPort(attempt.Host, strconv.Itoa(int(attempt.Port))))
	}
	return fmt.Sprintf("%s/%s table %s", strings.Join(slices.Compact(hosts), ","), cmp.Or(config.Database, config.User), table), nil
}

// Open returns the store. It connects, and makes its table, on first use.
func Open(c Config) (store.Shared, error) {
	table, err := c.Table()
	if err != nil {
		return nil, err
	}
	config, err := c.parse()
	if err != nil {
		return nil, err
	}
	if c.Warn == nil {
		c.Warn = func(error) {}
	}
	return remote.New(&server{newDatabase(config, table, c.Warn)}, c.Warn), nil
}
