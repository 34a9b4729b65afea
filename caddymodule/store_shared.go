package caddymodule

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// settingsSeen has, for each place, digests of the settings it was given.
var settingsSeen = struct {
	sync.Mutex
	at map[string][][sha256.Size]byte
}{at: map[string][][sha256.Size]byte{}}

// sharedLocation tells apart the settings that reach one place, so that a reload
// with new ones opens a new engine: to the store, that is one more node. They
// are numbered, since a digest in the log would let a password be guessed.
func sharedLocation(place string, settings ...string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", settings))
	settingsSeen.Lock()
	defer settingsSeen.Unlock()
	if !slices.Contains(settingsSeen.at[place], digest) {
		settingsSeen.at[place] = append(settingsSeen.at[place], digest)
	}
	if earlier := slices.Index(settingsSeen.at[place], digest); earlier > 0 {
		return fmt.Sprintf("%s (settings %d)", place, earlier+1)
	}
	return place
}

// warnOfStore logs to whichever config runs at the time, as a store outlives its own.
func warnOfStore(location string) func(error) {
	return func(err error) {
		caddy.Log().Named(host.AppName).Warn("store needs attention", zap.String("store", location), zap.Error(err))
	}
}

// parseSetting reads the values of an option that is given once. No error quotes them.
func parseSetting(d *caddyfile.Dispenser, syntax string, values ...*string) error {
	name := d.Val()
	if *values[0] != "" {
		return d.Errf("%s is given twice: keep one", name)
	}
	if !d.AllArgs(values...) || slices.ContainsFunc(values, func(value *string) bool { return *value == "" }) {
		return d.Errf("%s has an empty value or the wrong number of them: write `%s %s`", name, name, syntax)
	}
	return nil
}
