// Package caddymodule is the arcs Caddy app, which owns the lease engine and
// the list of applications. Importing it registers the handlers too.
package caddymodule

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/metrics"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/redact"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
	"github.com/caddy-arcs/caddy-arcs/protocol"
)

func init() {
	caddy.RegisterModule(new(App))
}

// App keeps the leases that arcs_gate and arcs_api hand out. It is loaded with
// its defaults if a handler needs it and the config does not mention it.
type App struct {
	// Where leases are kept. The default is the file store in its default
	// directory.
	StoreRaw json.RawMessage `json:"store,omitempty" caddy:"namespace=arcs.stores inline_key=module"`

	// The applications by ID, whose letter case does not matter. One named
	// "default" always exists.
	Declared map[string]ApplicationConfig `json:"applications,omitempty"`

	logger       *zap.Logger
	store        StoreModule
	applications map[string]*host.Application
	deliveries   map[string]delivery.Application
	emitter      emitter
	gates        []host.Gate
	routes       routes.Checker
	running      context.Context
	stopRunning  context.CancelFunc

	// shared is set from Start to Cleanup.
	shared *sharedNode
	// engine is set once the config has taken effect. It is never cleared,
	// because requests outlive their config.
	node atomic.Pointer[node.Node]
	// settled is closed once the config has taken effect or never will.
	settled chan struct{}
	settle  sync.Once
}

// CaddyModule returns the Caddy module information.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: host.AppName, New: func() caddy.Module { return new(App) }}
}

// Provision checks the config. It opens nothing, since `caddy validate` runs it.
func (a *App) Provision(ctx caddy.Context) error {
	a.settled = make(chan struct{})
	a.running, a.stopRunning = context.WithCancel(context.Background())
	a.logger = ctx.Logger()
	if err := redact.Header(ctx, protocol.TokenHeader); err != nil {
		a.logger.Warn("this version of Caddy may log tokens", zap.String("header", protocol.TokenHeader), zap.Error(err))
	}
	if err := a.provisionApplications(); err != nil {
		return err
	}
	if err := a.provisionStore(ctx); err != nil {
		return err
	}
	if err := metrics.Register(ctx); err != nil {
		return err
	}
	events, err := ctx.App("events")
	if err != nil {
		return err
	}
	a.emitter = emitter{ctx, events.(*caddyevents.App)}
	return a.emitter.bus.Subscribe(&caddyevents.Subscription{
		Events:   []string{"started", "stopping"},
		Handlers: []caddyevents.Handler{lifeListener{a}},
	})
}

func (a *App) provisionStore(ctx caddy.Context) error {
	if a.StoreRaw == nil {
		a.StoreRaw = json.RawMessage(`{"module":"file"}`)
	}
	module, err := ctx.LoadModule(a, "StoreRaw")
	if err != nil {
		return fmt.Errorf("store: %w", err)
	}
	var ok bool
	if a.store, ok = module.(StoreModule); !ok {
		return fmt.Errorf("store: the module %s is not a lease store", caddy.GetModuleID(module))
	}
	return nil
}

// Start opens the store, or shares it with the config that has it open.
// Handlers cannot reach it yet, since another app may still fail to start.
func (a *App) Start() (err error) {
	a.shared, err = acquireNode(a.store, a.logger)
	return err
}

// Stop does nothing: apps stop in any order, so requests may still be arriving.
func (*App) Stop() error { return nil }

// Cleanup gives up this config's share of the node. The last share closes it.
func (a *App) Cleanup() error {
	a.settle.Do(func() { close(a.settled) })
	a.stopRunning()
	shared := a.shared
	if shared == nil {
		return nil
	}
	a.shared = nil
	return shared.release()
}

// Running implements host.App.
func (a *App) Running() context.Context { return a.running }

// Node implements host.App.
func (a *App) Node(ctx context.Context) (*node.Node, error) {
	if running := a.node.Load(); running != nil {
		return running, nil
	}
	select {
	case <-a.settled:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if running := a.node.Load(); running != nil {
		return running, nil
	}
	return nil, host.ErrNotStarted
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
	_ host.App           = (*App)(nil)
)
