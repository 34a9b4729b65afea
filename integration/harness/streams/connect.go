//go:build !go1.27

package streams

// canConnectOverHTTP2 says whether the client can open a WebSocket over HTTP/2.
const canConnectOverHTTP2 = true
