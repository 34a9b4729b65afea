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
Overrides the capacity that the config and the schedule give a resource, for
gates and API callers. The capacity is a whole number or unlimited. Nobody is
evicted: a lower capacity is reached as holders leave.`,
	}
	pause := &cobra.Command{
		Use:   "pause <resource>",
		Short: "Admits nobody new to a resource",
		Long:  "Admits nobody new to a resource. Holders stay, and waiters keep their order.",
	}
	ban := &cobra.Command{
		Use:   "ban <user>",
		Short: "Ends a user's leases, and keeps the user out",
		Long: `
Ends a user's session, seats and places in queues. Gates then answer 403, and
Begin answers 0.`,
	}
	pause.Flags().String("message", "", "A text to show to those who wait")
	for _, cmd := range []*cobra.Command{set, pause, ban} {
		cmd.Flags().String("for", "", "How long it lasts, such as 30m or 7d (default: until it is ended)")
	}
	return []*cobra.Command{
		defineOrder(set, "Set the capacity of", []string{"resource", "capacity"}, "for"),
		defineOrder(pause, "Paused", []string{"resource"}, "for", "message"),
		defineOrder(&cobra.Command{Use: "reset <resource>", Short: "Ends a resource's override and pause"}, "Reset", []string{"resource"}),
		defineOrder(ban, "Banned", []string{"user"}, "for"),
		defineOrder(&cobra.Command{Use: "unban <user>", Short: "Ends a ban"}, "Unbanned", []string{"user"}),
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
