package postgres

import (
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// parseVerifying makes verify-full the default sslmode beyond this machine.
// libpq's would give the password and the leases to any server that answers.
func parseVerifying(address string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	// A password cannot have a bare question mark.
	base, query, _ := strings.Cut(address, "?")
	parameters, _ := url.ParseQuery(query) // pgx has accepted it.
	if parameters.Get("sslmode") != "" || os.Getenv("PGSSLMODE") != "" || !slices.ContainsFunc(attempts(config), isRemote) {
		return config, nil
	}
	return pgconn.ParseConfig(base + "?" + strings.TrimPrefix(strings.TrimSuffix(query, "&")+"&sslmode=verify-full", "&"))
}

// attempts lists the ways in which pgx tries to connect, in order.
func attempts(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

func isRemote(attempt *pgconn.FallbackConfig) bool {
	network, _ := pgconn.NetworkAddress(attempt.Host, attempt.Port)
	return network != "unix" && !strings.EqualFold(attempt.Host, "localhost") && !net.ParseIP(attempt.Host).IsLoopback()
}
