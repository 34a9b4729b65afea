package integration

import (
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// The documented exit codes.
const (
	exitDone = iota
	exitOther
	exitBadInput
	exitNotFound
	exitRefused
	exitUnreachable
	exitStoreFailing
)

// operator runs caddy arcs in a server's environment.
type operator struct {
	t      *testing.T
	server *h.Server
	stdin  io.Reader
}

// startManaged starts a site with the API at /default and /MyApp.
func startManaged(t *testing.T, directives string) (*h.Server, operator) {
	t.Helper()
	server := h.Start(t, managedSite(directives))
	return server, operator{t: t, server: server}
}

func managedSite(directives string) string {
	return h.Global("application MyApp") + h.Site("@api path /default /MyApp\nhandle @api {\narcs_api\n}\nhandle {\n"+directives+"\n}")
}

func (o operator) reading(stdin io.Reader) operator {
	o.stdin = stdin
	return o
}

func (o operator) command(args ...string) *exec.Cmd {
	cmd := o.server.Command(h.Binary(o.t), append([]string{"arcs"}, args...)...)
	cmd.Stdin = o.stdin
	return cmd
}

func (o operator) exitCode(err error) int {
	o.t.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	h.Check(o.t, err)
	return exitDone
}

// expect stops the test unless the command exits with this code.
func (o operator) expect(code int, args ...string) (stdout, stderr string) {
	o.t.Helper()
	var out, log strings.Builder
	cmd := o.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	if got := o.exitCode(cmd.Run()); got != code {
		o.t.Fatalf("caddy arcs %q: got exit code %d, want %d\n%.2000q\n%s", args, got, code, &out, &log)
	}
	return out.String(), log.String()
}

func (o operator) run(args ...string) string {
	o.t.Helper()
	stdout, _ := o.expect(exitDone, args...)
	return stdout
}

// fails requires an error with these words, and no other output.
func (o operator) fails(code int, words string, args ...string) {
	o.t.Helper()
	stdout, stderr := o.expect(code, args...)
	if stdout != "" || !strings.Contains(stderr, words) {
		o.t.Errorf("caddy arcs %q: got %q and the error %q, want only an error with %q", args, stdout, stderr, words)
	}
}

func (o operator) adminAddress() string {
	const variable = "CADDY_ADMIN="
	i := slices.IndexFunc(o.server.Env, func(setting string) bool { return strings.HasPrefix(setting, variable) })
	return strings.TrimPrefix(o.server.Env[i], variable)
}

type listedMember struct {
	User, Resource, State, Via string
	Position, Seat             int
	Fence                      uint64
	Idle                       float64 `json:"idle_seconds"`
}

type listedApplication struct {
	ID                       string
	Users, Bindings, Waiting int
	Cut                      bool
	Pools                    []struct{ Members []listedMember }
}

func (o operator) status(args ...string) []listedApplication {
	o.t.Helper()
	var status struct{ Applications []listedApplication }
	h.Check(o.t, json.Unmarshal([]byte(o.run(append([]string{"status", "--json"}, args...)...)), &status))
	return status.Applications
}

func (o operator) members(args ...string) (members []listedMember) {
	o.t.Helper()
	for _, application := range o.status(args...) {
		for _, pool := range application.Pools {
			members = append(members, pool.Members...)
		}
	}
	return members
}

// expectMembers takes each as "user resource state".
func (o operator) expectMembers(args []string, want ...string) {
	o.t.Helper()
	var got []string
	for _, m := range o.members(args...) {
		got = append(got, m.User+" "+m.Resource+" "+m.State)
	}
	if !slices.Equal(got, want) {
		o.t.Fatalf("status %q: got %q, want %q", args, got, want)
	}
}

// squeezed takes the alignment out of a table.
func squeezed(table string) string { return strings.Join(strings.Fields(table), " ") }
