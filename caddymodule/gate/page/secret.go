package page

import (
	"regexp"
	"strings"
)

var (
	camelHump  = regexp.MustCompile(`([a-z])([A-Z])`)
	nonLetters = regexp.MustCompile(`[^a-z]+`)

	// secretPart gives a name away wherever it stands, whatever divides it.
	secretPart = regexp.MustCompile(`pass(w|phrase|code)|pwd|kennwort|motdepasse|contrase|secret($|[^a]|a[^r])|` +
		`sectok|viewstate|eventvalidation|sessionid|sessid|(api|access|private)key|card(num|no$|code)|ccn(um|o)|cvv|cvc|` +
		`(auth|backup|security|sms|otp|mfa|pin|recovery|verification)(code|phrase|words|key|answer)|seedphrase|mnemonic`)
	// secretWord is too short to be sought inside other words.
	secretWord = regexp.MustCompile(`\b(\w*(pass|pw|otp)|pin|tan|mdp|csc|cvn|pan|ssn|iban|jwt|retype|confirm)\b|key$`)

	// These suggest a secret, but also name the subject of ordinary text, as in recovery_plan.
	doubtfulPart = regexp.MustCompile(`token|csrf|xsrf|nonce|captcha|saml|authoriz|authentic|credential|(credit|debit)card|totp|onetime|twofactor|verif|recovery`)
	doubtfulWord = regexp.MustCompile(`\b(mfa|fa|auth|code)\b|\b(card|cc|session|sid)$`)
	// plainName ends in a word for writing, or is a code that is no secret.
	plainName = regexp.MustCompile(`\b(plan|steps|notes?|description|comments?|summary|reason|details|instructions|procedure|policy|status|method)$|` +
		`\b(postal|post|zip|country|area|region|state|currency|language|lang|product|item|error|status|source|colou?r) code$`)
	// prose is three words in a row.
	prose = regexp.MustCompile(`\pL{2,}[,.:;]?\s+\pL+[,.:;]?\s+\pL{2,}|[\p{Han}\p{Hiragana}\p{Katakana}]{4}`)
)

// secret reports whether a field looks like a password, token, card
// number or one-time code. In doubt it says yes, as a reload loses nothing.
func secret(name, value string) bool {
	words := strings.TrimSpace(nonLetters.ReplaceAllString(strings.ToLower(camelHump.ReplaceAllString(name, "$1 $2")), " "))
	joined := strings.ReplaceAll(words, " ", "")
	switch {
	case secretPart.MatchString(joined) || secretWord.MatchString(words):
		return true
	case plainName.MatchString(words) || !doubtfulPart.MatchString(joined) && !doubtfulWord.MatchString(words):
		return false
	}
	// A code of several lines is source code.
	isSource := strings.HasSuffix(words, "code") && strings.Contains(strings.TrimSpace(value), "\n")
	// A field that is named only "recovery" may well hold a phrase that unlocks an account.
	return !isSource && (words == "recovery" || !prose.MatchString(value))
}
