package command

import (
	"cmp"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/admin"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func controlCommands() []*cobra.Command {
	set := &cobra.Command{
		Use:   "set <resource> <capacity>",
		Short: "Overrides a resource's capacity",
		Long: `
This gives the resource "seats" a capacity of 25 for the next two hours:

  caddy arcs set seats 25 --for 2h

The capacity is a whole number or "unlimited". It replaces the one from the
config or a schedule, for gates and API callers alike. A lower capacity evicts
nobody, and is reached as holders leave. To undo it, use "caddy arcs reset".`,
	}
	pause := &cobra.Command{
		Use:   "pause <resource>",
		Short: "Admits nobody new to a resource",
		Long: `
This stops new people from getting a seat, and tells them why:

  caddy arcs pause seats --message 'Back at noon.'

Holders keep their seats, and waiters keep their order. To let people in again,
use "caddy arcs reset".`,
	}
	ban := &cobra.Command{
		Use:   "ban <user>",
		Short: "Ends a user's leases, and keeps the user out",
		Long: `
This frees Bob's seats, and keeps him out of the application for a week:

  caddy arcs ban bob --for 7d

Gates then answer him with 403, and Begin answers 0. A ban goes by name, so it
does not stop requests that a gate passes without one. Disable the account in
the app too.`,
	}
	reset := &cobra.Command{
		Use:   "reset <resource>",
		Short: "Ends a resource's override and pause",
		Long: `
This undoes both "caddy arcs set" and "caddy arcs pause" for a resource:

  caddy arcs reset seats

The resource goes back to the capacity that its schedule, the config or its
callers give it.`,
	}
	unban := &cobra.Command{
		Use:   "unban <user>",
		Short: "Ends a ban",
		Long: `
This lets Bob ask for a seat again:

  caddy arcs unban bob

To see who is banned, use "caddy arcs status".`,
	}
	pause.Flags().String("message", "", "Show this text to those who wait")
	for _, cmd := range []*cobra.Command{set, pause, ban} {
		cmd.Flags().String("for", "", "Undo it after this long, such as 30m or 7d (default: never)")
	}
	return []*cobra.Command{
		defineOrder(set, "Set the capacity of", []string{"resource", "capacity"}, "for"),
		defineOrder(pause, "Paused", []string{"resource"}, "for", "message"),
		defineOrder(reset, "Reset", []string{"resource"}),
		defineOrder(ban, "Banned", []string{"user"}, "for"),
		defineOrder(unban, "Unbanned", []string{"user"}),
	}
}

// defineOrder makes a command post its arguments, as these parameters, and its flags to the route of its own name.
func defineOrder(cmd *cobra.Command, done string, parameters []string, flags ...string) *cobra.Command {
	c := newClient(cmd, host.DefaultApplication)
	return define(cmd, cobra.ExactArgs(len(parameters)), func(args []string) error {
		query := c.signedQuery(flags...)
		for i, name := range parameters {
			query.Set(name, args[i])
		}
		ordered, _, err := receive[admin.Ordered](cmd.Context(), c, call{method: http.MethodPost, route: cmd.Name(), query: query})
		if err != nil {
			return err
		}
		return printReply(cmd, false, nil, func(w io.Writer) {
			fmt.Fprintf(w, "%s %s in the application %s.\n", done, manage.VisibleName(ordered.User+ordered.Resource), manage.VisibleName(ordered.Application))
			printControls(w, ordered.Controls)
		})
	})
}

func printControls(w io.Writer, list []manage.Control) {
	var rows [][]string
	for _, c := range list {
		detail, until := cmp.Or(manage.VisibleName(c.Message), absent), absent
		if c.Kind == controls.Override {
			if detail = "unlimited"; c.Capacity != nil {
				detail = "capacity " + capacityText(c.Capacity)
			}
		}
		if !c.Until.IsZero() {
			until = timeText(c.Until)
		}
		rows = append(rows, []string{string(c.Kind), manage.VisibleName(c.User + c.Resource), manage.VisibleName(c.By), timeText(c.Since), until, detail})
	}
	printTable(w, rows, "CONTROL", "OF", "BY", "SINCE (UTC)", "UNTIL (UTC)", "DETAIL")
}
