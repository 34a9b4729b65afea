// Package command is caddy arcs: the subcommands with which operators see and
// manage the leases of a running Caddy.
package command

import (
	"cmp"
	"fmt"
	"strings"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "arcs",
		Usage: "<command>",
		Short: "Shows and manages the leases of a running Caddy",
		Long: `
These commands show and manage the leases of a running Caddy. For example, this
shows who has a seat, and then frees Alice's:

  caddy arcs status
  caddy arcs end alice

They talk to Caddy's admin endpoint, and never count as a user's activity. The
exception is run, which calls the lease API as any program would.

` + exitCodeHelp,
		CobraFunc: func(root *cobra.Command) {
			root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return finish(cmd, misused(cmd, err)) })
			root.AddCommand(controlCommands()...)
			// Each brings its own flags, so one need not use the admin endpoint.
			group(root, statusCommand(), whyCommand(), endCommand(), releaseCommand(), stateCommand(), discardCommand(),
				usageCommand(), exportCommand(), importCommand(), runCommand(), watchdogCommand())
		},
	})
}

// group makes a command that does nothing but offer others.
func group(parent *cobra.Command, subcommands ...*cobra.Command) {
	parent.AddCommand(subcommands...)
	parent.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		return finish(cmd, misused(cmd, fmt.Errorf("unknown command %q", args[0])))
	}
}

// define gives a subcommand its arguments and its work, whose error sets the exit code.
// The subcommand must have all its flags by now.
func define(cmd *cobra.Command, arguments cobra.PositionalArgs, run func(args []string) error) *cobra.Command {
	cmd.Long = cmp.Or(strings.TrimSpace(cmd.Long), cmd.Short) + "\n\n" + exitCodeHelp
	checkRepeats := watchRepeats(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := cmp.Or(checkRepeats(), arguments(cmd, args)); err != nil {
			return finish(cmd, misused(cmd, err))
		}
		return finish(cmd, run(args))
	}
	return cmd
}

func misused(cmd *cobra.Command, err error) error {
	return failf(exitBadInput, "%w (see %s --help)", err, cmd.CommandPath())
}

// finish prints an error, and returns it in the only form from which Caddy takes an exit code.
func finish(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	cmd.SilenceErrors = true
	cmd.PrintErrln("Error:", manage.Visible(err.Error()))
	code := exitCodeOf(err)
	withCode := caddycmd.WrapCommandFuncForCobra(func(caddycmd.Flags) (int, error) { return int(code), nil })
	return cmp.Or(withCode(cmd, nil), err)
}
