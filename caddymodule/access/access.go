// Package access decides by address which clients may manage leases.
package access

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Policy is the meaning of an allow option. The zero Policy, for no such
// option, admits only direct loopback clients that name a loopback host.
type Policy struct {
	ranges []netip.Prefix
}

// NewPolicy reads addresses, CIDR ranges and the word private_ranges.
func NewPolicy(allow []string) (Policy, error) {
	var policy Policy
	for _, word := range allow {
		expressions := []string{word}
		if word == "private_ranges" {
			expressions = caddyhttp.PrivateRangesCIDR()
		}
		for _, expression := range expressions {
			prefix, err := parseRange(expression)
			if err != nil {
				return Policy{}, err
			}
			policy.ranges = append(policy.ranges, prefix)
		}
	}
	return policy, nil
}

func parseRange(expression string) (netip.Prefix, error) {
	if strings.Contains(expression, "%") {
		return netip.Prefix{}, fmt.Errorf("allow %q: leave out the zone (the part from %% on), because Caddy's client IP never has one", expression)
	}
	prefix, err := caddyhttp.CIDRExpressionToPrefix(expression)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("allow %q: give an address such as 192.0.2.7, a range such as 10.0.0.0/8, or private_ranges", expression)
	}
	// Clients' IPv4-mapped addresses are judged as IPv4, so such ranges must be too.
	const mappedBits = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix, nil
}

// Explicit reports whether allow is set. If it is, no credential gets a client
// past Check.
func (p Policy) Explicit() bool { return len(p.ranges) > 0 }

// ErrTooEarly is Check's error for TLS early data, whose sender is not yet
// known to be at the address it claims. Answer it with 425.
var ErrTooEarly = errors.New("the client's address is not confirmed until the TLS handshake ends: send the request again")

var errNoAddress = errors.New("the client has no IP address for `allow` to judge: behind a proxy on a Unix socket, set `trusted_proxies_unix`")

// Check returns nil if the client is admitted. Otherwise the error is fit to
// show the client, and names the option to set.
func (p Policy) Check(r *http.Request) error {
	if r.TLS != nil && !r.TLS.HandshakeComplete {
		return ErrTooEarly
	}
	if !p.Explicit() {
		return checkLoopback(r)
	}
	client := parseAddress(ClientIP(r))
	if !client.IsValid() {
		return errNoAddress
	}
	if !slices.ContainsFunc(p.ranges, func(allowed netip.Prefix) bool { return allowed.Contains(client) }) {
		return fmt.Errorf("%s is not allowed: add it to `allow`, or to `trusted_proxies` if it is a proxy", client)
	}
	return nil
}

// ClientIP is the client's address as Caddy sees it, given its trusted proxies.
func ClientIP(r *http.Request) string {
	address, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	return address
}

// FromTrustedProxy reports whether Caddy believes the request's forwarding headers.
func FromTrustedProxy(r *http.Request) bool {
	trusted, _ := caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	return trusted
}

// parseAddress reads an IP address, with or without a port. Other text gives
// the zero Addr, which is in no range.
func parseAddress(text string) netip.Addr {
	address, _ := netip.ParseAddr(hostname(text))
	return address.Unmap().WithZone("")
}

// hostname drops any port and brackets.
func hostname(hostPort string) string {
	if strings.Count(hostPort, ":") > 1 && !strings.HasPrefix(hostPort, "[") {
		return hostPort // a bare IPv6 address
	}
	return (&url.URL{Host: hostPort}).Hostname()
}
