package rules

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
)

// HashToken returns what a command carries in place of a token, so that no store
// sees the token itself. Replay depends on this formula.
func HashToken(application, user, token string) string {
	// With names of a usual length, the text stays on the stack.
	text := append(make([]byte, 0, 256), application...)
	text = append(append(text, 0), user...)
	sum := sha256.Sum256(append(append(text, 0), token...))
	return string(base64.RawStdEncoding.AppendEncode(text[:0], sum[:]))
}

// AcceptsToken reports whether the hash is that of the user's token, or the user has none.
func (v View) AcceptsToken(userName, hash string) bool {
	userRef := v.ls.userByName.find(userName)
	if userRef == 0 {
		return true
	}
	token := v.ls.users.At(userRef).token()
	return token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(hash)) == 1
}
