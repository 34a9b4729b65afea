package gate

import (
	"io"
	"regexp"
	"strings"
	"testing"
)

func TestLongRefusalThatComesInOneWriteIsNoYes(t *testing.T) {
	answer := &appAnswer{enough: func() {}, denied: regexp.MustCompile("Permission denied")}
	_, _ = io.WriteString(answer, "Permission denied"+strings.Repeat(".", maxDenialBytes))
	if answer.isYes() || answer.body.Len() > maxDenialBytes {
		t.Errorf("yes: %t, with %d bytes kept", answer.isYes(), answer.body.Len())
	}
}
