package harness

import (
	"net/http"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

// BasicAuth returns a login for these users, all with the password of SignedIn.
func BasicAuth(t *testing.T, users ...string) string {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte("demo"), bcrypt.MinCost)
	Check(t, err)
	block := "basic_auth {\n"
	for _, user := range users {
		block += user + " " + string(hash) + "\n"
	}
	return block + "}\n"
}

// SignedIn is a visit by one of BasicAuth's users.
func SignedIn(user string) Request {
	return Request{Path: "/", Header: BasicCredentials(user, "demo")}
}

// BasicCredentials returns the header of HTTP basic authentication.
func BasicCredentials(user, password string) Header {
	request := http.Request{Header: http.Header{}}
	request.SetBasicAuth(user, password)
	return Header{"Authorization": request.Header.Get("Authorization")}
}

// WithVisitorCookie returns the request as a new browser would repeat it.
func WithVisitorCookie(t *testing.T, server *Server, visit Request) Request {
	t.Helper()
	cookie, err := http.ParseSetCookie(server.Expect(http.StatusTemporaryRedirect, visit).Header.Get("Set-Cookie"))
	Check(t, err)
	return visit.With("Cookie", cookie.Name+"="+cookie.Value)
}
