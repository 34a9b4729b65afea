package postgres

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// target is pgx's config, with what it has no field for.
type target struct {
	*pgconn.Config
	keepAlive net.KeepAliveConfig
}

// libpqParameters are those of libpq that pgx does not know. It would send each
// to the server as a setting, and the server would refuse every connection.
var libpqParameters = map[string]func(t *target, value string) error{
	"hostaddr":                  (*target).setAddresses,
	"fallback_application_name": (*target).setFallbackName,
	"keepalives":                wholeNumber(func(t *target, n int) { t.keepAlive.Enable = n != 0 }),
	"keepalives_idle":           wholeNumber(func(t *target, n int) { t.keepAlive.Idle = time.Duration(n) * time.Second }),
	"keepalives_interval":       wholeNumber(func(t *target, n int) { t.keepAlive.Interval = time.Duration(n) * time.Second }),
	"keepalives_count":          wholeNumber(func(t *target, n int) { t.keepAlive.Count = n }),
	"ssl_min_protocol_version":  tlsVersion(func(c *tls.Config, version uint16) { c.MinVersion = version }),
	"ssl_max_protocol_version":  tlsVersion(func(c *tls.Config, version uint16) { c.MaxVersion = version }),

	// These change nothing here. A request has its own timeout, only one host takes
	// writes, the store's data is binary, and Go has no TLS compression or GSSAPI.
	"tcp_user_timeout":   wholeNumber(func(*target, int) {}),
	"load_balance_hosts": only("disable", "random"),
	"client_encoding":    ignore,
	"sslcompression":     ignore,
	"gsslib":             ignore,

	// To ignore the other values of these would give less than was asked for.
	"gssencmode":          only("disable", "prefer"),
	"gssdelegation":       only("0"),
	"replication":         only("0", "off", "false", "no"),
	"requiressl":          only("0"),
	"sslcertmode":         only("allow"),
	"sslcrl":              unsupported,
	"sslcrldir":           unsupported,
	"sslkeylogfile":       unsupported,
	"requirepeer":         unsupported,
	"scram_client_key":    unsupported,
	"scram_server_key":    unsupported,
	"oauth_issuer":        unsupported,
	"oauth_client_id":     unsupported,
	"oauth_client_secret": unsupported,
	"oauth_scope":         unsupported,
}

// serverSettings may stand in the URL itself. Only the server knows all its
// settings, so with any other name a slip would not show until a node connects.
var serverSettings = []string{
	"options", "application_name", "search_path", "role", "synchronous_commit", "timezone", "datestyle",
	"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "idle_session_timeout",
}

var errUnknownParameter = errors.New("is not one of libpq's: correct or remove it, or give a setting of the server as options=-c%20<name>%3D<value>")

// apply takes a parameter that pgx has left for the server, unless that is where it belongs.
func (t *target) apply(name string) error {
	set, isLibpq := libpqParameters[name]
	switch value := t.RuntimeParams[name]; {
	case isLibpq:
		delete(t.RuntimeParams, name)
		if value != "" {
			return set(t, value)
		}
	// The server takes any name that has a dot.
	case !slices.Contains(serverSettings, strings.ToLower(name)) && !strings.Contains(name, "."):
		return errUnknownParameter
	}
	return nil
}

// setAddresses connects to each address in place of its host, whose name is still
// the one that is looked for in the certificate and the password file.
func (t *target) setAddresses(list string) error {
	addresses, all := strings.Split(list, ","), attempts(t.Config)
	if slices.ContainsFunc(all, isSocket) {
		return errors.New("cannot stand for a Unix socket: give each host's name")
	}
	// Under sslmode allow and prefer, each host is tried both with TLS and without.
	perHost := 1
	if len(all) > 1 && (all[0].TLSConfig == nil) != (all[1].TLSConfig == nil) {
		perHost = 2
	}
	if len(all) != perHost*len(addresses) {
		return errors.New("must have one address for each host")
	}
	for i, attempt := range all {
		address := addresses[i/perHost]
		if _, err := netip.ParseAddr(address); err != nil && address != "" {
			return errors.New("takes IP addresses: give a name as the host")
		}
		attempt.Host = cmp.Or(address, attempt.Host)
	}
	t.Host = all[0].Host
	return nil
}

func (t *target) setFallbackName(name string) error {
	t.RuntimeParams["application_name"] = cmp.Or(t.RuntimeParams["application_name"], name)
	return nil
}

func wholeNumber(set func(*target, int)) func(*target, string) error {
	return func(t *target, value string) error {
		n, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return errors.New("takes a whole number")
		}
		set(t, int(n))
		return nil
	}
}

var tlsVersions = map[string]uint16{"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13}

// tlsVersion never allows less than TLS 1.2, which every supported server has.
func tlsVersion(set func(*tls.Config, uint16)) func(*target, string) error {
	return func(t *target, value string) error {
		version, known := tlsVersions[strings.ToLower(value)]
		if !known {
			return errors.New("takes TLSv1.2 or TLSv1.3")
		}
		for _, attempt := range attempts(t.Config) {
			if c := attempt.TLSConfig; c != nil {
				set(c, version)
				if c.MinVersion = max(c.MinVersion, tls.VersionTLS12); c.MaxVersion != 0 && c.MaxVersion < c.MinVersion {
					return errors.New("rules out every supported version of TLS: allow TLSv1.2 or TLSv1.3")
				}
			}
		}
		return nil
	}
}

func only(values ...string) func(*target, string) error {
	return func(_ *target, value string) error {
		if !slices.Contains(values, value) {
			return fmt.Errorf("is supported only as %s", strings.Join(values, " or "))
		}
		return nil
	}
}

func ignore(*target, string) error { return nil }

func unsupported(*target, string) error { return errors.New("is not supported: remove it") }
