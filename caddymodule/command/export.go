package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
)

// standardStream stands in place of a file's name.
const standardStream = "-"

// fileArgument returns the only argument, if there is one.
func fileArgument(args []string) string {
	if len(args) == 0 {
		return standardStream
	}
	return args[0]
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [<file>]",
		Short: "Writes a backup of the leases, jobs, saved state and usage history",
		Long: `
This writes a backup while Caddy goes on serving:

  caddy arcs export leases.arcs

The backup has the leases, queues, jobs, saved state and usage history as of one
instant. The file appears only once it is whole. It is not encrypted, so only its
owner may read it. If you give no file, or "-", the backup goes to standard output.`,
	}
	c := newClient(cmd, "all")
	return define(cmd, cobra.MaximumNArgs(1), func(args []string) error {
		var summary string
		var err error
		switch name := fileArgument(args); {
		case name == "":
			err = misused(cmd, errors.New("the file's name is empty"))
		case name != standardStream:
			// An interrupted export must get to remove its unfinished file.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			err = writeWhole(name, func(file io.Writer) (err error) {
				summary, err = download(ctx, c, file)
				return err
			})
		case isTerminal(os.Stdout):
			err = misused(cmd, errors.New("an export is binary: name a file, or redirect the output"))
		default:
			summary, err = download(cmd.Context(), c, os.Stdout)
		}
		if err == nil {
			cmd.PrintErr(summary)
		}
		return err
	})
}

// download verifies the export as it passes.
func download(ctx context.Context, c *client, w io.Writer) (summary string, err error) {
	body, err := c.send(ctx, call{method: http.MethodGet, route: "export", query: c.signedQuery()})
	if err != nil {
		return "", err
	}
	defer body.Close()
	var transferErr error
	passing := &meteredReader{source: io.TeeReader(body, w), progress: newProgress(), verb: "Exporting", failed: func(err error) { transferErr = err }}
	defer passing.progress.clear()
	sizes, err := backup.Check(passing)
	if err := cmp.Or(transferErr, err); err != nil {
		return "", err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Exported and verified %s.\n", humanize.Bytes(passing.read))
	for _, id := range slices.Sorted(maps.Keys(sizes)) {
		printSize(&text, id, sizes[id])
	}
	return text.String(), nil
}

// writeWhole fills a private file beside the named one, and then renames it.
func writeWhole(name string, fill func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	if err := checkReplaceable(name); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".arcs-export-*")
	if err != nil {
		return failf(exitBadInput, "cannot create %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}

// checkReplaceable keeps a slip from destroying a device, a config or a store's file.
func checkReplaceable(name string) error {
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return failf(exitBadInput, "%w", err)
	case !info.Mode().IsRegular():
		return failf(exitBadInput, "%s is not a regular file: name one, or redirect the output", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return failf(exitBadInput, "%w", err)
	}
	defer file.Close()
	if !backup.BeginsAsExport(file) {
		return failf(exitRefused, "%s exists and is not an export: remove it, or name another file", name)
	}
	return nil
}
