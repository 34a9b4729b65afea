package command

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/admin"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func endCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "end <user>",
		Short: "Ends a user's session, seats and places in queues",
		Long: `
This frees all of Alice's seats and places in queues, and ends her API session:

  caddy arcs end alice

Her open requests and streams are cut, but she can ask for a seat again. To keep
her out, use "caddy arcs ban".`,
	}
	return defineForced(cmd, []string{"user"}, func(f admin.Forced) string { return "Ended " + manage.VisibleName(f.User) })
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release <user> <resource>",
		Short: "Frees one of a user's seats, or a place in a queue",
		Long: `
This frees Alice's lock on one document, and leaves her other seats alone:

  caddy arcs release alice doc:plan

If she is only waiting for that resource, she loses her place in its queue.
Write both names as "caddy arcs status" shows them.`,
	}
	return defineForced(cmd, []string{"user", "resource"}, func(f admin.Forced) string {
		return "Released " + manage.VisibleName(f.User) + " from " + manage.VisibleName(f.Resource)
	})
}

func deleteStateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete <resource>",
		Short: "Deletes a resource's state and all its savepoints",
		Long: `
This deletes the saved state of the resource "report", with all its savepoints:

  caddy arcs state delete report

It cannot be undone. Whoever holds the resource keeps it, and may save again.`,
	}
	return defineForced(cmd, []string{"resource"}, func(f admin.Forced) string { return "Deleted the state of " + manage.VisibleName(f.Resource) })
}

func discardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard <job>",
		Short: "Removes a job, its results and the state of its chunks",
		Long: `
This removes the job "scan", with its results and the state of its chunks:

  caddy arcs discard scan

It cannot be undone. The job's workers lose the chunks that they hold.`,
	}
	return defineForced(cmd, []string{"job"}, func(f admin.Forced) string { return "Discarded " + manage.VisibleName(f.Job) })
}

// defineForced makes a command post its arguments, as these parameters, to the route of its own name.
func defineForced(cmd *cobra.Command, parameters []string, done func(admin.Forced) string) *cobra.Command {
	c := newClient(cmd, host.DefaultApplication)
	return define(cmd, cobra.ExactArgs(len(parameters)), func(args []string) error {
		query := c.signedQuery()
		for i, name := range parameters {
			query.Set(name, args[i])
		}
		forced, _, err := receive[admin.Forced](cmd.Context(), c, call{method: http.MethodPost, route: cmd.Name(), query: query})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%s in the application %s.\n", done(forced), manage.VisibleName(forced.Application))
		}
		return err
	})
}
