package harness

import (
	"net/http"
	"testing"
)

// PostJSON is a POST of a JSON body.
func PostJSON(path, body string) Request {
	return Request{Method: http.MethodPost, Path: path, Header: Header{"Content-Type": "application/json"}, Body: body}
}

// PostAs is a POST to the API at /default.
func PostAs(contentType, body string) Request {
	return PostJSON("/default", body).With("Content-Type", contentType)
}

// CleartextHTTP2 returns a client that speaks HTTP/2 without TLS.
func CleartextHTTP2(t *testing.T) *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: Patience}
}
