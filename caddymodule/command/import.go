package command

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/admin"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [<file>]",
		Short: "Fills an empty store from an export",
		Long: `
This loads a backup into the store of a running Caddy:

  caddy arcs import leases.arcs

The store must be empty, so start Caddy without its sites first. Either all of the
file is imported or none of it. If you give no file, or "-", the backup is read
from standard input.`,
	}
	c := newClient(cmd, "all")
	return define(cmd, cobra.MaximumNArgs(1), func(args []string) (err error) {
		file := os.Stdin
		switch name := fileArgument(args); {
		case name != standardStream:
			if file, err = os.Open(name); err != nil {
				return failf(exitBadInput, "%w", err)
			}
			defer file.Close()
		case isTerminal(file) || c.config == standardStream:
			return misused(cmd, errors.New("name the file to import, or redirect the input"))
		}
		imported, err := upload(cmd.Context(), c, file)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Imported.")
		for _, a := range imported.Applications {
			printSize(cmd.OutOrStdout(), a.ID, arcs.Totals{Counts: rules.Counts{Users: a.Users, Bindings: a.Bindings, Waiting: a.Waiting}, Jobs: a.JobCount, Saved: a.SavedCount})
			if !a.Declared {
				cmd.PrintErrf("Warning: the config does not declare the application %s, so nothing can reach its leases. Add `application %[1]s` to the global arcs block, and reload.\n", manage.VisibleName(a.ID))
			}
		}
		return nil
	})
}

func upload(ctx context.Context, c *client, file *os.File) (admin.Imported, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	progress := newProgress()
	defer progress.clear()
	body := &meteredReader{source: file, progress: progress, verb: "Sending", failed: func(err error) { cancel(failf(exitBadInput, "%w", err)) }}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		body.total = uint64(info.Size())
	}
	imported, _, err := receive[admin.Imported](ctx, c, call{
		method: http.MethodPost, route: "import", query: c.signedQuery(), body: body,
		progress: func(percent string) {
			if percent != "" {
				progress.show("Storing: " + manage.VisibleName(percent) + "%")
			}
		},
	})
	return imported, err
}
