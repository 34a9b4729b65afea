package caddymodule

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/file"
)

func init() {
	caddy.RegisterModule(new(FileStore))
}

// storeNamespace holds the modules that implement StoreModule.
const storeNamespace = "arcs.stores"

// StoreModule is a Caddy module that says where leases are kept. Its Provision
// must change nothing.
type StoreModule interface {
	// Location names the store, the same way however the config spells it.
	// Configs with one location share one node. It is logged, so it holds no
	// secret.
	Location() string

	// Open opens the store, which may outlive the module's config.
	Open(ctx context.Context) (store.Store, error)
}

// FileStore keeps leases in a directory that one Caddy process uses at a time.
type FileStore struct {
	// The directory, which is made if it is missing. It takes placeholders such
	// as {env.DIR}. The default is arcs in Caddy's data directory.
	Directory string `json:"directory,omitempty"`

	path string
}

// CaddyModule returns the Caddy module information.
func (*FileStore) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: storeNamespace + ".file", New: func() caddy.Module { return new(FileStore) }}
}

// UnmarshalCaddyfile reads this syntax:
//
//	file [<directory>]
func (s *FileStore) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if d.Args(&s.Directory) && s.Directory == "" {
		return d.Err("the directory is empty: name one, or leave it out for the default")
	}
	if d.NextArg() || d.NextBlock(0) {
		return d.Errf("unexpected %q: write `store file [<directory>]`, with quotes around a directory that has spaces", d.Val())
	}
	return nil
}

// Provision works out the directory's real path.
func (s *FileStore) Provision(caddy.Context) error {
	directory, err := caddy.NewReplacer().ReplaceOrErr(s.Directory, true, true)
	if err != nil {
		return fmt.Errorf("directory: %w", err)
	}
	if directory == "" {
		directory = filepath.Join(caddy.AppDataDir(), "arcs")
	}
	if directory, err = filepath.Abs(directory); err != nil {
		return fmt.Errorf("directory: %w", err)
	}
	s.path = resolveLinks(directory)
	return nil
}

// resolveLinks follows the links in as much of an absolute path as exists, so
// the result is the same before and after the rest is made.
func resolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(resolveLinks(parent), filepath.Base(path))
}

// Location implements StoreModule.
func (s *FileStore) Location() string { return "file " + s.path }

// Open implements StoreModule.
func (s *FileStore) Open(context.Context) (store.Store, error) {
	opened, err := file.Open(s.path)
	if err != nil {
		return nil, err
	}
	return undoneIfUnused{opened}, nil
}

// undoneIfUnused lets a config that fails leave no new store behind. Caddy starts
// apps in any order, so another can still fail once the store has been made.
type undoneIfUnused struct{ *file.Store }

func (s undoneIfUnused) Close() error { return s.CloseOrUndo() }

var (
	_ StoreModule           = (*FileStore)(nil)
	_ caddy.Provisioner     = (*FileStore)(nil)
	_ caddyfile.Unmarshaler = (*FileStore)(nil)
)
