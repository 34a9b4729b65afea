package rules

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
)

// HashToken returns what a command carries in place of a token, so that no store
// sees the token itself. Replay depends on this formula.
func HashToken(application, user, token string) string {
	sum := sha256.Sum256([]byte(application + "\x00" + user + "\x00" + token))
	return base64.RawStdEncoding.EncodeToString(sum[:])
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
