package harness

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Succeed posts a form for any method, whose arguments are names and values in
// turn. It stops the test unless the result is 1, and returns the reply's body.
func (a API) Succeed(method string, arguments ...string) string {
	a.server.t.Helper()
	form := url.Values{"Method": {method}}
	for pair := range slices.Chunk(arguments, 2) {
		form.Set(pair[0], pair[1])
	}
	request := Request{Method: http.MethodPost, Path: a.Path, Header: a.Header, Body: form.Encode()}
	body := a.server.Expect(http.StatusOK, request.With("Content-Type", FormPost.ContentType)).Body
	if !strings.HasPrefix(body, "1") {
		a.server.t.Fatalf("%s %q: got %q", method, arguments, body)
	}
	return body
}
