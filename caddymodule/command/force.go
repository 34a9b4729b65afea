package command

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/admin"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func endCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "end <user>",
		Short: "Ends a user's session, seats and places in queues",
		Long: `
Ends a user's session, seats and places in queues, and cuts the user's requests
and streams. It is no ban: the user's next request asks for a seat again.`,
	}
	c := newClient(cmd, host.DefaultApplication)
	return define(cmd, cobra.ExactArgs(1), func(args []string) error {
		query := c.signedQuery()
		query.Set("user", args[0])
		ended, _, err := receive[admin.Forced](cmd.Context(), c, call{method: http.MethodPost, route: "end", query: query})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Ended %s in the application %s.\n", shown(ended.User), shown(ended.Application))
		}
		return err
	})
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release <user> <resource>",
		Short: "Frees one of a user's seats, or a place in a queue",
	}
	c := newClient(cmd, host.DefaultApplication)
	return define(cmd, cobra.ExactArgs(2), func(args []string) error {
		query := c.signedQuery()
		query.Set("user", args[0])
		query.Set("resource", args[1])
		freed, _, err := receive[admin.Forced](cmd.Context(), c, call{method: http.MethodPost, route: "release", query: query})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Released %s from %s in the application %s.\n", shown(freed.User), shown(freed.Resource), shown(freed.Application))
		}
		return err
	})
}
