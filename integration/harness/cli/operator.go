// Package cli runs the caddy arcs commands against a test's server, as an operator would.
package cli

import (
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// The documented exit codes.
const (
	ExitDone = iota
	ExitOther
	ExitBadInput
	ExitNotFound
	ExitRefused
	ExitUnreachable
	ExitStoreFailing
)

// Operator runs caddy arcs in a server's environment.
type Operator struct {
	T      *testing.T
	Server *h.Server
	stdin  io.Reader
}

// NewOperator returns an operator of that server.
func NewOperator(t *testing.T, server *h.Server) Operator { return Operator{T: t, Server: server} }

// StartManaged starts a site with the API at /default and /MyApp.
func StartManaged(t *testing.T, directives string) (*h.Server, Operator) {
	t.Helper()
	server := h.Start(t, ManagedSite(directives))
	return server, NewOperator(t, server)
}

// ManagedSite is the config that StartManaged starts.
func ManagedSite(directives string) string {
	return h.Global("application MyApp") + h.Site("@api path /default /MyApp\nhandle @api {\narcs_api\n}\nhandle {\n"+directives+"\n}")
}

// Reading returns an operator whose commands have this standard input.
func (o Operator) Reading(stdin io.Reader) Operator {
	o.stdin = stdin
	return o
}

// Command prepares caddy arcs with these arguments.
func (o Operator) Command(args ...string) *exec.Cmd {
	cmd := o.Server.Command(h.Binary(o.T), append([]string{"arcs"}, args...)...)
	cmd.Stdin = o.stdin
	return cmd
}

// ExitCode returns the code of a command that ended with err.
func (o Operator) ExitCode(err error) int {
	o.T.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	h.Check(o.T, err)
	return ExitDone
}

// Expect stops the test unless the command exits with this code.
func (o Operator) Expect(code int, args ...string) (stdout, stderr string) {
	o.T.Helper()
	var out, log strings.Builder
	cmd := o.Command(args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	if got := o.ExitCode(cmd.Run()); got != code {
		o.T.Fatalf("caddy arcs %q: got exit code %d, want %d\n%.2000q\n%s", args, got, code, &out, &log)
	}
	return out.String(), log.String()
}

// Run requires a command to succeed, and returns its standard output.
func (o Operator) Run(args ...string) string {
	o.T.Helper()
	stdout, _ := o.Expect(ExitDone, args...)
	return stdout
}

// Fails requires an error with these words, and no other output.
func (o Operator) Fails(code int, words string, args ...string) {
	o.T.Helper()
	stdout, stderr := o.Expect(code, args...)
	if stdout != "" || !strings.Contains(stderr, words) {
		o.T.Errorf("caddy arcs %q: got %q and the error %q, want only an error with %q", args, stdout, stderr, words)
	}
}

// SmallExport has a user in each application, and is several records long.
func SmallExport(t *testing.T) (Operator, []byte) {
	t.Helper()
	server, op := StartManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", "1"))
	server.API("/MyApp").Expect(1, h.Begin("bob", ""))
	return op, []byte(op.Run("export"))
}
