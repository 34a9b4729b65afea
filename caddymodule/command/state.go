package command

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/admin"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func stateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "state <command>",
		Short: "Lists, shows and deletes the saved state of resources",
		Long: `
A program can save its progress on a resource for the next holder. This lists
what has been saved, and then prints one resource's state:

  caddy arcs state list
  caddy arcs state show report`,
	}
	group(cmd, listStateCommand(), showStateCommand(), deleteStateCommand())
	return cmd
}

func listStateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Lists saved states and savepoints, with their sizes and times",
		Long: `
This lists the saved state of the chunks of the job "scan":

  caddy arcs state list --prefix scan/

Each state and savepoint has a row with its size and the time when it was saved.
To read one, use "caddy arcs state show".`,
	}
	c, flags := newClient(cmd, "all"), cmd.Flags()
	asJSON := flags.Bool("json", false, "Print JSON")
	flags.String("prefix", "", "List only the resources whose names start with this")
	flags.String("after", "", "Start after the resource of this name")
	flags.Int("limit", 0, "List at most this many resources of each application"+boundsHelp)

	return define(cmd, cobra.ExactArgs(0), func([]string) error {
		query := c.query("prefix", "after", "limit")
		if !*asJSON {
			fitTable(query, "limit")
		}
		list, text, err := receive[admin.SavedList](cmd.Context(), c, call{method: http.MethodGet, route: "saved", query: query})
		if err != nil {
			return err
		}
		return printReply(cmd, *asJSON, text, func(w io.Writer) { printSaved(w, list) })
	})
}

func printSaved(w io.Writer, list admin.SavedList) {
	if len(list.Applications) == 0 {
		fmt.Fprintln(w, "No saved state was found.")
	}
	for i, page := range list.Applications {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "Application %s\n", manage.VisibleName(page.Application))
		var rows [][]string
		for _, saved := range page.Saved {
			add := func(savepoint string, p manage.Point) {
				rows = append(rows, []string{manage.VisibleName(saved.Resource), savepoint, humanize.Bytes(uint64(p.Bytes)), timeText(p.Time)})
			}
			add(absent, saved.Point)
			for _, p := range saved.Savepoints {
				add(manage.VisibleName(p.Savepoint), p)
			}
		}
		printTable(w, rows, "RESOURCE", "SAVEPOINT", "SIZE", "SAVED (UTC)")
		if page.Next != "" {
			fmt.Fprintln(w, "There are more. Give the last resource to --after for the next page.")
		}
	}
}

func showStateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show <resource>",
		Short: "Prints the text of a resource's state",
		Long: `
This copies the saved state of the resource "report" to a file:

  caddy arcs state show report > report.txt

A file or a pipe gets the exact bytes. A terminal gets control characters as \u
escapes, except for line feeds and tabs.`,
	}
	c := newClient(cmd, host.DefaultApplication)
	cmd.Flags().String("savepoint", "", "Print this savepoint, and not the current state")
	return define(cmd, cobra.ExactArgs(1), func(args []string) error {
		query := c.signedQuery("savepoint")
		query.Set("resource", args[0])
		state, _, err := receive[manage.State](cmd.Context(), c, call{method: http.MethodGet, route: "state", query: query})
		if err != nil {
			return err
		}
		if isTerminal(os.Stdout) {
			state.Text = manage.VisibleLines(strings.TrimSuffix(state.Text, "\n")) + "\n"
		}
		_, err = io.WriteString(os.Stdout, state.Text)
		return err
	})
}
