package command

import (
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why <user>",
		Short: "Says what keeps each of a user's seats",
		Long: `
If Alice has gone home but still has a seat, this says what is keeping it:

  caddy arcs why alice

It lists her latest requests and open streams, and suggests a remedy if a page is
polling by itself. A node knows only the requests that it has served, so in a
cluster you may need to ask each one.`,
	}
	c, asJSON := newClient(cmd, host.DefaultApplication), cmd.Flags().Bool("json", false, "Print JSON")
	return define(cmd, cobra.ExactArgs(1), func(args []string) error {
		query := c.query()
		query.Set("user", args[0])
		why, text, err := receive[manage.Why](cmd.Context(), c, call{method: http.MethodGet, route: "why", query: query})
		if err != nil {
			return err
		}
		return printReply(cmd, *asJSON, text, func(w io.Writer) { printWhy(w, why) })
	})
}

func printWhy(w io.Writer, why manage.Why) {
	if len(why.Leases) == 0 {
		fmt.Fprintln(w, "This user has a session, and holds nothing.")
	}
	for i, k := range why.Leases {
		if i > 0 {
			fmt.Fprintln(w)
		}
		printKept(w, k)
	}
	if why.Cut {
		fmt.Fprintf(w, "\nShowing the first %d of this user's resources.\n", len(why.Leases))
	}
	if why.OneNode {
		fmt.Fprintln(w, "\nThe requests and streams are only this node's. --address asks another.")
	}
}

func printKept(w io.Writer, k manage.Kept) {
	fmt.Fprintf(w, "%s: %s since %s UTC\n%s\n", manage.VisibleName(k.Resource), k.State, timeText(k.Since), manage.Visible(k.Summary))
	var requests, streams [][]string
	for _, r := range k.Requests {
		keeps := "yes"
		if r.Passive {
			keeps = "no"
		}
		requests = append(requests, []string{timeText(r.Last), strconv.Itoa(r.Count), keeps, manage.VisibleName(r.Method), manage.VisibleName(r.Path)})
	}
	printTable(w, requests, "LAST REQUEST (UTC)", "TIMES", "KEEPS IT", "METHOD", "PATH")
	for _, s := range k.Streams {
		kind, heard := "stream", absent
		if s.Socket {
			kind = "socket"
		}
		if !s.Heard.IsZero() {
			heard = timeText(s.Heard)
		}
		streams = append(streams, []string{timeText(s.Opened), heard, kind, manage.VisibleName(s.Path)})
	}
	printTable(w, streams, "OPEN SINCE (UTC)", "LAST KEPT IT (UTC)", "KIND", "PATH")
	if k.Advice != "" {
		fmt.Fprintf(w, "\n%s\n", manage.Visible(k.Advice))
	}
}
