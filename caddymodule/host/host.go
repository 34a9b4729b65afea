// Package host is how HTTP handlers reach the arcs app. The app's own package
// imports the handlers to register them, so they cannot import it.
package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs/node"
)

// AppName is the app's Caddy module ID.
const AppName = "arcs"

// ErrNotStarted is returned by App.Node when the config failed to load.
var ErrNotStarted = errors.New("the configuration that took this request failed to load: try again")

// App is the arcs app of one Caddy config.
type App interface {
	// Application finds an application, whatever the letter case of id. The
	// error says how to declare it.
	Application(id string) (*Application, error)

	// Applications lists every application, in order of ID.
	Applications() []*Application

	// Node returns the node, at the cost of one atomic load once Caddy has
	// adopted the config. Until then it waits, so call it for each request and
	// never in Provision. It fails if ctx ends or the config fails to load.
	Node(ctx context.Context) (*node.Node, error)

	// DeclareGate makes a gate known to the app. Call it in Provision.
	DeclareGate(Gate)

	// CheckRoutes returns an error if a handler of ours stands where it cannot
	// do its job, in the server that ctx is provisioning. Call it first in Provision.
	CheckRoutes(ctx caddy.Context) error

	// Gates lists the config's gates, once it has started.
	Gates() []Gate

	// Running ends as soon as the config begins to stop. Caddy waits for
	// requests before it exits, so those that could last must end with this.
	Running() context.Context
}

// Load returns the config's arcs app, which has its defaults if the config
// does not mention it. Call it in Provision.
func Load(ctx caddy.Context) (App, error) {
	module, err := ctx.App(AppName)
	if err != nil {
		return nil, err
	}
	app, ok := module.(App)
	if !ok {
		return nil, fmt.Errorf("the %s app is a %T from another module", AppName, module)
	}
	return app, nil
}
