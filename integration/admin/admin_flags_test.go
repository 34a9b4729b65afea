package admin

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

var (
	listedSubcommand = regexp.MustCompile(`(?m)^  (\w+) `)
	// listedFlag matches a flag that takes a value, and gives its name and its type.
	listedFlag = regexp.MustCompile(`(?m)^  (?:-\w,|   ) (--[\w-]+) (\w+) `)
)

// helpSection returns the lines below a heading of a command's help, up to the next blank line.
func helpSection(help, heading string) string {
	_, section, _ := strings.Cut(help, "\n"+heading+"\n")
	section, _, _ = strings.Cut(section, "\n\n")
	return section
}

// The commands and flags come from the help, so that new ones are tested too.
func TestEveryRepeatedFlagIsRefused(t *testing.T) {
	t.Parallel()
	op := cli.NewOperator(t, h.New(t, ""))
	var tried []string
	var try func(command ...string)
	try = func(command ...string) {
		help := op.Run(slices.Concat(command, []string{"--help"})...)
		for _, subcommand := range listedSubcommand.FindAllStringSubmatch(helpSection(help, "Available Commands:"), -1) {
			try(slices.Concat(command, subcommand[1:])...)
		}
		for _, flag := range listedFlag.FindAllStringSubmatch(helpSection(help, "Flags:"), -1) {
			name, unit := flag[1], ""
			if flag[2] == "duration" {
				unit = "s"
			}
			// A run's --resource can be repeated, and the tests of run cover the flags that go with it.
			if slices.Contains([]string{"run --resource", "run --capacity", "run --count"}, strings.Join(command, " ")+" "+name) {
				continue
			}
			op.Fails(cli.ExitBadInput, name+" was given more than once", slices.Concat(command, []string{name, "1" + unit, name + "=2" + unit})...)
			tried = append(tried, strings.Join(command, " ")+" "+name)
		}
	}
	try()
	h.ExpectMention(t, strings.Join(tried, "\n"), "run --wait", "state show --savepoint", "import --config")

	op.Fails(cli.ExitBadInput, "--config was given more than once", "status", "-c", "a", "--config", "b")
	op.Fails(cli.ExitBadInput, "--json was given more than once", "status", "--json", "--json=false")
}

func TestAFlagThatRepeatsItsValueIsTaken(t *testing.T) {
	t.Parallel()
	_, op := cli.StartManaged(t, "")
	once := op.Run("state", "list", "--json", "--application", "MyApp")
	if twice := op.Run("state", "list", "--json", "--application", "MyApp", "--json", "--application=MyApp"); twice != once {
		t.Errorf("got %q, want %q", twice, once)
	}
}

func TestFlagsThatWouldDoNothingAreRefused(t *testing.T) {
	t.Parallel()
	_, op := cli.StartManaged(t, "")
	op.Fails(cli.ExitBadInput, "--adapter needs --config", "status", "--adapter", "caddyfile")
	op.Fails(cli.ExitBadInput, "--address or --config, not both", "status", "--address", op.Server.AdminAddr, "--config", "Caddyfile")
}
