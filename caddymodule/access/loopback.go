package access

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
)

var (
	errRemote      = errors.New("only loopback clients are answered by default: set `allow` to admit others")
	errForwarded   = errors.New("the request came through a proxy, and only direct loopback clients are answered by default: set `allow`, and name the proxy in `trusted_proxies`")
	errForeignHost = errors.New("only a loopback Host such as localhost is answered by default: set `allow` to use other names")
)

// clientHeaders are the forwarding headers whose values are lists of addresses.
var clientHeaders = []string{"X-Forwarded-For", "X-Real-Ip", "X-Client-Ip", "True-Client-Ip", "Cf-Connecting-Ip"}

// checkLoopback admits a program on this machine. A loopback connection is not
// enough: a local proxy makes one for anybody, and so does a browser for a page
// whose name has been pointed at 127.0.0.1.
func checkLoopback(r *http.Request) error {
	if !isLocalPeer(r) {
		return errRemote
	}
	if FromTrustedProxy(r) {
		// Caddy may have read the client from a header that is not known here.
		if client := parseAddress(ClientIP(r)); client.IsValid() && !client.IsLoopback() {
			return errRemote
		}
	}
	if isForwarded(r.Header) && (!FromTrustedProxy(r) || !namesOnlyLoopback(r.Header)) {
		return errForwarded
	}
	if !isLoopbackHost(r.Host) {
		return errForeignHost
	}
	return nil
}

func isLocalPeer(r *http.Request) bool {
	if peer := parseAddress(r.RemoteAddr); peer.IsValid() {
		return peer.IsLoopback()
	}
	_, unixSocket := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	return unixSocket
}

func isForwarded(header http.Header) bool {
	for name := range header {
		if name == "Forwarded" || name == "Via" || strings.HasPrefix(name, "X-Forwarded-") || slices.Contains(clientHeaders, name) {
			return true
		}
	}
	return false
}

// namesOnlyLoopback reports whether a trusted proxy vouches for a loopback
// client. Caddy's client IP cannot tell: it is the proxy's own if no header
// names one, and by default the first of a list that the client can begin.
func namesOnlyLoopback(header http.Header) bool {
	// Caddy does not read Forwarded, so the client that it names is unknown.
	if len(header["Forwarded"]) > 0 {
		return false
	}
	for _, host := range header["X-Forwarded-Host"] {
		if !isLoopbackHost(host) {
			return false
		}
	}
	named := false
	for _, name := range clientHeaders {
		for _, list := range header[name] {
			for hop := range strings.SplitSeq(list, ",") {
				if !parseAddress(strings.TrimSpace(hop)).IsLoopback() {
					return false
				}
				named = true
			}
		}
	}
	return named
}

func isLoopbackHost(hostPort string) bool {
	name := strings.TrimSuffix(strings.ToLower(hostname(hostPort)), ".")
	return name == "localhost" || strings.HasSuffix(name, ".localhost") || parseAddress(name).IsLoopback()
}
