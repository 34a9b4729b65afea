package protocol

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	maxQuotedBytes    = 64
	maxCauseBytes     = 512
	retryAfterSeconds = "1"
)

// failure is an error with the HTTP status that it calls for.
type failure struct {
	status int
	cause  string
	// keepStatus holds in SOAP too, where a fault otherwise comes with 500.
	keepStatus bool
	// index is empty unless one call of an array is at fault.
	index string
}

func (f *failure) Error() string { return f.cause }

// asFailure gives err its status. An error that names none is the caller's mistake.
func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if errors.Is(err, rules.ErrTooLarge) {
		return &failure{status: http.StatusRequestEntityTooLarge, cause: err.Error()}
	}
	return &failure{status: http.StatusBadRequest, cause: err.Error()}
}

// at blames the call at an index of an array.
func (f *failure) at(index int) *failure {
	place := strconv.Itoa(index)
	return &failure{status: f.status, cause: "the call at index " + place + ": " + f.cause, index: place}
}

func unsupported(cause string) error {
	return &failure{status: http.StatusUnsupportedMediaType, cause: cause}
}

func (f *failure) write(w http.ResponseWriter, writer replyWriter) {
	if f.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", retryAfterSeconds)
	}
	writer.writeFailure(w, f)
}

// line is the cause as one short line that no client can take for a result code.
func (f *failure) line() string {
	line := strings.Join(strings.FieldsFunc(f.cause, breaksLine), " ")
	if start := strings.TrimSpace(line); start == "" || strings.ContainsAny(start[:1], "+-0123456789") {
		line = strings.TrimSpace("error: " + line)
	}
	return shorten(line, maxCauseBytes)
}

func breaksLine(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp)
}

// quote shows the start of the caller's text in an error.
func quote(text string) string {
	return strconv.Quote(shorten(text, maxQuotedBytes))
}

func shorten(text string, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
