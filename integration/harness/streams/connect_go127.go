//go:build go1.27

package streams

// From Go 1.27 on, the HTTP/2 client goes through net/http, which refuses the :protocol header.
// That user's WebSockets then use HTTP/1.1, as a browser's do when a server lacks the extension.
const canConnectOverHTTP2 = false
