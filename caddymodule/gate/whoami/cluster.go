package whoami

import (
	"net/http"
	"regexp"
	"slices"
	"time"
)

// Each node of a cluster remembers a name by the browser's cookies, which a sign-in may leave as they
// were. A new value of one of these makes every node ask again.
const (
	// SignInCookie follows a sign-in or a sign-out, so the earlier name is never used again.
	SignInCookie = "arcs_signin"
	// DoubtCookie follows any other form, so the earlier name stands if the app cannot answer.
	DoubtCookie = "arcs_doubt"
)

var doubtCookie = regexp.MustCompile(`(^|; )` + DoubtCookie + `=\w*`)

// keyWithoutDoubtCookie returns a key that stays the same from form to form, and whether there is such a cookie.
func keyWithoutDoubtCookie(host string, header http.Header) (undoubted key, has bool) {
	if !slices.ContainsFunc(header["Cookie"], doubtCookie.MatchString) {
		return key{}, false
	}
	header = header.Clone()
	for i, cookies := range header["Cookie"] {
		header["Cookie"][i] = doubtCookie.ReplaceAllString(cookies, "")
	}
	return credentialsKey(&http.Request{Host: host, Header: header}), true
}

// rememberAcrossForms keeps the latest name under that key, and hands it on if the app could not answer.
func (m *memory) rememberAcrossForms(call *call, undoubted key) {
	switch earlier, got := m.cache.get(undoubted), call.answer; {
	case got.user != "":
		m.cache.put(undoubted, answer{user: got.user}, time.Now(), nameLife)
	case !got.failed():
		m.cache.drop(undoubted)
	case earlier != nil && m.cache.get(call.credentials) == nil:
		m.cache.put(call.credentials, answer{user: earlier.user}, time.Now(), nameLife)
	}
}
