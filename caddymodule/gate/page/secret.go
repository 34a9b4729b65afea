package page

import (
	"regexp"
	"strings"
)

var (
	camelHump  = regexp.MustCompile(`([a-z])([A-Z])`)
	nonLetters = regexp.MustCompile(`[^a-z]+`)

	// secretPart gives a name away wherever it stands, whatever divides it.
	secretPart = regexp.MustCompile(`pass(w|phrase|code)|pwd|kennwort|motdepasse|contrase|secret|credential|` +
		`token|csrf|xsrf|nonce|captcha|viewstate|eventvalidation|saml|authoriz|authentic|sessionid|sessid|` +
		`(api|access|private)key|card(num|no|code)|(credit|debit)card|ccn(um|o)|cvv|cvc|` +
		`totp|onetime|twofactor|verif|recovery|(auth|backup|security|sms|otp|mfa|pin)code`)
	// secretWord is too short to be sought inside other words, or is only telling at the end.
	secretWord = regexp.MustCompile(`\b(\w*(pass|pw|otp)|pin|tan|mdp|mfa|fa|csc|cvn|pan|ssn|iban|jwt|auth|retype|confirm)\b|` +
		`(key|\b(card|cc|session|sid))$`)
	codeWord = regexp.MustCompile(`\bcode\b`)
)

// secret reports whether a field's name suggests a password, token, card
// number or one-time code. In doubt it says yes, as a reload loses nothing.
func secret(name, value string) bool {
	words := strings.TrimSpace(nonLetters.ReplaceAllString(strings.ToLower(camelHump.ReplaceAllString(name, "$1 $2")), " "))
	return secretPart.MatchString(strings.ReplaceAll(words, " ", "")) || secretWord.MatchString(words) ||
		// A code of several lines is source code.
		codeWord.MatchString(words) && !strings.Contains(strings.TrimSpace(value), "\n")
}
