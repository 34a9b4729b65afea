package host

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/url"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// DefaultApplication is the application that exists without being declared.
const DefaultApplication = "default"

// Application is a set of users and resources that shares nothing with others.
type Application struct {
	// ID is in lower case. It is the name in commands and in the store.
	ID     string
	Limits rules.Limits
	// Keys is empty if the application has no api_key.
	Keys []Key
	// Callbacks are the prefixes of the URLs that callers may name.
	Callbacks []*url.URL
	// Pools has the ceiling of each resource that the config declares with pool.
	Pools    map[string]int32
	Settings arcs.Settings
}

// Key is the hash of an API key. Hashes have one length, so comparing them
// reveals nothing about a key, not even its size.
type Key [sha256.Size]byte

// NewKey hashes a secret.
func NewKey(secret string) Key { return sha256.Sum256([]byte(secret)) }

// Accepts reports, in constant time, whether key is one of the application's.
func (a *Application) Accepts(key Key) bool {
	matches := 0
	for i := range a.Keys {
		matches |= subtle.ConstantTimeCompare(a.Keys[i][:], key[:])
	}
	return matches == 1
}
