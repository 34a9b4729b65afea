package metrics

import "github.com/caddyserver/caddy/v2"

func init() {
	caddy.RegisterModule(standIn{})
}

// standIn puts the metrics on a new config's registry before its app can. Caddy
// moves the admin endpoint to the new registry before it loads any app, and
// leaves it there if the reload fails.
type standIn struct{}

// CaddyModule returns the Caddy module information.
func (standIn) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.arcs_metrics", New: func() caddy.Module { return standIn{} }}
}

// Provision implements caddy.Provisioner.
func (standIn) Provision(ctx caddy.Context) error { return Register(ctx) }

// Routes implements caddy.AdminRouter, which is only the way to be loaded in time.
func (standIn) Routes() []caddy.AdminRoute { return nil }

var (
	_ caddy.AdminRouter = standIn{}
	_ caddy.Provisioner = standIn{}
)
