package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	// An @ anywhere else means that part of a password would be taken for a host
	// or a database, and so be logged.
	unambiguousURL = regexp.MustCompile(`^postgres(ql)?://([^@/?]*@)?[^@]*$`)
	hostlessURL    = regexp.MustCompile(`^postgres(ql)?://([^@/?]*@)?(:\d*)?(/|$)`)

	errInvalidURL = errors.New("the URL is not valid: write postgres://user:password@host:port/database?sslmode=verify-full, " +
		"check its parameters and the files they name, and percent-encode any @ / ? & or % in the password")
)

// connectionURL keeps its parameters as they were written, since libpq and
// net/url do not escape alike.
type connectionURL struct {
	base  string
	pairs []string
}

// parse never quotes the URL or pgx's error, since pgx cannot always find the
// password in a faulty URL.
func (c Config) parse() (*pgconn.Config, error) {
	if !unambiguousURL.MatchString(c.URL) {
		return nil, errInvalidURL
	}
	// A password cannot have a bare question mark.
	base, query, _ := strings.Cut(c.URL, "?")
	u := connectionURL{base, strings.FieldsFunc(query, func(r rune) bool { return r == '&' })}
	if addresses := u.get("hostaddr"); addresses != "" && hostlessURL.MatchString(base) && u.get("host") == "" && os.Getenv("PGHOST") == "" {
		u = u.with("host", addresses)
	}
	config, remote, err := u.parse()
	if err != nil || !remote || u.get("sslmode") != "" || os.Getenv("PGSSLMODE") != "" {
		return config, err
	}
	// libpq's default would give the password and the leases to any server that answers.
	config, _, err = u.with("sslmode", "verify-full").parse()
	return config, err
}

// parse also reports whether a host's name or its address is beyond this machine.
func (u connectionURL) parse() (config *pgconn.Config, remote bool, err error) {
	if config, err = pgconn.ParseConfig(u.String()); err != nil {
		return nil, false, u.explain(err)
	}
	remote = slices.ContainsFunc(attempts(config), isRemote)
	t := target{Config: config, keepAlive: net.KeepAliveConfig{Enable: true}}
	for _, name := range slices.Sorted(maps.Keys(config.RuntimeParams)) {
		if err := t.apply(name); errors.Is(err, errUnknownParameter) && u.followsPassword(name) {
			return nil, false, errInvalidURL
		} else if err != nil {
			return nil, false, fmt.Errorf("the URL's parameter %.64s %w", name, err)
		}
	}
	// With a negative KeepAlive, there are no probes unless the config enables them.
	// The dial needs no timeout, since pgx gives it a context that has one.
	config.DialFunc = (&net.Dialer{KeepAlive: -1, KeepAliveConfig: t.keepAlive}).DialContext
	return config, remote || slices.ContainsFunc(attempts(config), isRemote), nil
}

// explain finds the parameter that pgx refused, by leaving out each in turn.
func (u connectionURL) explain(err error) error {
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("a file that the URL names: %w", unreadable)
	}
	for i, pair := range u.pairs {
		rest := connectionURL{u.base, slices.Delete(slices.Clone(u.pairs), i, i+1)}
		name, _, hasValue := strings.Cut(pair, "=")
		if _, err := pgconn.ParseConfig(rest.String()); err == nil && hasValue && !u.followsPassword(name) {
			return fmt.Errorf("the URL's parameter %.64s has a value that is not valid, or does not fit the other parameters", name)
		}
	}
	return errInvalidURL
}

// followsPassword reports whether a name may really be the rest of a password that has a bare &.
func (u connectionURL) followsPassword(name string) bool {
	i := slices.IndexFunc(u.pairs, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	return i > 0 && strings.Contains(u.pairs[i-1], "password=")
}

// get returns a parameter's last value, which is the one that counts.
func (u connectionURL) get(name string) (value string) {
	for _, pair := range u.pairs {
		if escaped, ok := strings.CutPrefix(pair, name+"="); ok {
			value, _ = url.PathUnescape(escaped) // pgx refuses a faulty escape.
		}
	}
	return value
}

func (u connectionURL) with(name, value string) connectionURL {
	return connectionURL{u.base, append(slices.Clip(u.pairs), name+"="+url.QueryEscape(value))}
}

func (u connectionURL) String() string { return u.base + "?" + strings.Join(u.pairs, "&") }

// attempts lists the ways in which pgx tries to connect, in order.
func attempts(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

func isSocket(attempt *pgconn.FallbackConfig) bool {
	network, _ := pgconn.NetworkAddress(attempt.Host, attempt.Port)
	return network == "unix"
}

func isRemote(attempt *pgconn.FallbackConfig) bool {
	return !isSocket(attempt) && !strings.EqualFold(attempt.Host, "localhost") && !net.ParseIP(attempt.Host).IsLoopback()
}
