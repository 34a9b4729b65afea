package caddymodule

import (
	"context"
	"net/url"
	"os"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/postgres"
)

func init() {
	caddy.RegisterModule(new(PostgresStore))
}

// PostgresStore keeps leases in a PostgreSQL table, for any number of Caddy
// nodes. Its settings take placeholders such as {env.NAME}.
type PostgresStore struct {
	// A postgres:// URL, with any credentials and TLS settings. For another
	// machine, the default sslmode is verify-full.
	URL string `json:"url,omitempty"`

	// What the table's name begins with. The default is arcs.
	Prefix string `json:"prefix,omitempty"`

	config   postgres.Config
	location string
}

// CaddyModule returns the Caddy module information.
func (*PostgresStore) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: storeNamespace + ".postgres", New: func() caddy.Module { return new(PostgresStore) }}
}

// UnmarshalCaddyfile reads this syntax:
//
//	postgres <url> {
//		prefix <prefix>
//	}
func (s *PostgresStore) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if err := parseSetting(d, "<url>", &s.URL); err != nil {
		return err
	}
	for d.NextBlock(0) {
		if d.Val() != "prefix" {
			return d.Errf("unknown postgres option %q: use prefix, and put credentials and TLS settings in the URL", d.Val())
		}
		if err := parseSetting(d, "<prefix>", &s.Prefix); err != nil {
			return err
		}
	}
	return nil
}

// Provision checks the settings and reads the TLS files. It connects to nothing.
func (s *PostgresStore) Provision(caddy.Context) (err error) {
	if s.config.URL, err = expandOptional("url", s.URL); err != nil {
		return err
	}
	if s.config.Prefix, err = expandOptional("prefix", s.Prefix); err != nil {
		return err
	}
	place, err := s.config.Location()
	if err != nil {
		return err
	}
	// A renewed certificate is a new setting, though its URL is the same.
	settings := []string{s.config.URL}
	_, query, _ := strings.Cut(s.config.URL, "?")
	parameters, _ := url.ParseQuery(query)
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey", "passfile"} {
		contents, _ := os.ReadFile(parameters.Get(name)) // Location has refused a file that is needed but unreadable.
		settings = append(settings, string(contents))
	}
	s.location = sharedLocation("postgres "+place, settings...)
	s.config.Warn = warnOfStore(s.location)
	return nil
}

// Location implements StoreModule.
func (s *PostgresStore) Location() string { return s.location }

// Open implements StoreModule.
func (s *PostgresStore) Open(context.Context) (store.Store, error) { return postgres.Open(s.config) }

var (
	_ StoreModule           = (*PostgresStore)(nil)
	_ caddy.Provisioner     = (*PostgresStore)(nil)
	_ caddyfile.Unmarshaler = (*PostgresStore)(nil)
)
