// Package etcd keeps a log that several nodes share in an etcd cluster.
package etcd

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/internal/remote"
)

// Config says where the log is. Only Endpoints is required.
type Config struct {
	// Endpoints are members of one cluster, as host:port or as http or https URLs.
	Endpoints []string
	// Prefix begins every key. The default is arcs.
	Prefix string

	Username, Password string
	// TLS, if set, is used for every endpoint.
	TLS *tls.Config

	// KeepHistory leaves compaction to the operator.
	KeepHistory bool
	// CompactOthers lets a new store compact an etcd that has other programs' keys.
	CompactOthers bool
	// Revisions are compacted once they are HistoryAge old, or HistoryBytes have
	// been written since. The defaults are 5 minutes and 64 MiB.
	HistoryAge   time.Duration
	HistoryBytes int64

	// Warn hears of space that could not be freed.
	Warn func(error)
}

var validPrefix = regexp.MustCompile(`^[\w./:-]{1,200}$`)

// Clean checks the config, and returns it with its defaults and in one spelling.
func (c Config) Clean() (Config, error) {
	prefix := strings.TrimRight(cmp.Or(c.Prefix, "arcs"), "/")
	switch {
	case len(c.Endpoints) == 0:
		return c, errors.New("there is no endpoint: give each member's address, as in 10.0.0.1:2379")
	case !validPrefix.MatchString(prefix):
		return c, fmt.Errorf("the prefix is %.200q: use up to 200 letters, digits and the signs _ - . : /", c.Prefix)
	case (c.Username == "") != (c.Password == ""):
		return c, errors.New("username and password go together: give both or neither")
	}
	secure := c.TLS != nil || slices.ContainsFunc(c.Endpoints, func(e string) bool { return strings.HasPrefix(strings.ToLower(e), "https://") })
	endpoints := make([]string, len(c.Endpoints))
	for i, endpoint := range c.Endpoints {
		var err error
		if endpoints[i], err = cleanEndpoint(endpoint, secure); err != nil {
			return c, fmt.Errorf("endpoint number %d %w", i+1, err)
		}
		if c.Password != "" && !secure && !strings.Contains(endpoint, "://") {
			return c, fmt.Errorf("endpoint number %d would get the password unencrypted: write https:// before it, or http:// to accept that", i+1)
		}
	}
	slices.Sort(endpoints)
	c.Endpoints, c.Prefix = slices.Compact(endpoints), prefix
	c.HistoryAge, c.HistoryBytes = cmp.Or(c.HistoryAge, 5*time.Minute), cmp.Or(c.HistoryBytes, 64<<20)
	return c, nil
}

// cleanEndpoint never quotes the endpoint, which may hold a password by mistake.
func cleanEndpoint(endpoint string, secure bool) (string, error) {
	scheme := "http"
	if secure {
		scheme = "https"
	}
	if strings.Contains(endpoint, "@") {
		return "", errors.New("has credentials: give them as username and password")
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = scheme + "://" + endpoint
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(endpoint, "/")))
	switch {
	case err != nil || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host || u.Scheme != "http" && u.Scheme != "https":
		return "", errors.New("is not an address: write host:port, http://host:port or https://host:port")
	case u.Scheme != scheme:
		return "", errors.New("is http, but other settings ask for TLS: write https")
	case u.Port() == "":
		return scheme + "://" + strings.TrimSuffix(u.Host, ":") + ":2379", nil
	}
	return u.String(), nil
}

// Open returns the store. It connects on first use.
func Open(config Config) (store.Shared, error) {
	config, err := config.Clean()
	if err != nil {
		return nil, err
	}
	members, err := newCluster(config)
	if err != nil {
		return nil, err
	}
	return remote.New(&server{cluster: members, keys: keys(config.Prefix + "/@"), history: history{config: config}}, config.Warn), nil
}
