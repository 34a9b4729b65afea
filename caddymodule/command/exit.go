package command

import (
	"errors"
	"fmt"
	"net/http"
)

type exitCode int

// Caddy exits with 1 for an unknown command, so no outcome of ours shares it.
const (
	exitOther exitCode = iota + 1
	exitBadInput
	exitNotFound
	exitRefused
	exitUnreachable
	exitStoreFailing
)

const exitCodeHelp = `Exit codes:
  0  The command worked.
  1  It failed for a reason that is not listed here.
  2  A flag, an argument or a file is wrong.
  3  Something that you named was not found.
  4  Caddy refused the command.
  5  No Caddy with this module answered.
  6  The store is failing.`

// exitCodeOfStatus has the statuses of the admin endpoint's errors.
var exitCodeOfStatus = map[int]exitCode{
	http.StatusBadRequest:         exitBadInput,
	http.StatusNotFound:           exitNotFound,
	http.StatusUnauthorized:       exitRefused,
	http.StatusForbidden:          exitRefused,
	http.StatusConflict:           exitRefused,
	http.StatusNotImplemented:     exitUnreachable,
	http.StatusServiceUnavailable: exitStoreFailing,
}

// failure is an error with its exit code.
type failure struct {
	error
	code exitCode
}

func failf(code exitCode, format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), code}
}

func exitCodeOf(err error) exitCode {
	if f, ok := errors.AsType[failure](err); ok && f.code != 0 {
		return f.code
	}
	return exitOther
}
