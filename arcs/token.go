package arcs

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
)

// HashToken returns what Command.Token carries, so that no store sees a token.
func HashToken(application, user, token string) string {
	sum := sha256.Sum256([]byte(application + "\x00" + user + "\x00" + token))
	return base64.RawStdEncoding.EncodeToString(sum[:])
}

// Authorizes reports whether a command has the token of its user's session, if
// that needs one. Gates and operators do not.
func (s *State) Authorizes(c Command) bool { return s.readable(c.Application).authorizes(&c) }

func (a *application) authorizes(c *Command) bool {
	us := a.userByName.find(c.User)
	if us == 0 || !c.Op.byUser() || c.Reason == ReasonOperator {
		return true
	}
	token := a.users.At(us).token()
	return token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(c.Token)) == 1
}
