package caddymodule

import (
	"context"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/metrics"
)

// A load can still fail after every app has started and Caddy has sent its
// "started" event. So a config changes nothing until Caddy has adopted it, which
// means that caddy.ActiveContext returns it. No event tells of that moment. The
// config that it replaces is told to stop straight afterwards, and passes the
// news on. In case there is no such config, the new one also keeps looking.

// lifeListener hears that every app of the config has started, and that they are
// about to stop. Caddy's debug log prints event handlers, so the App with its API
// keys must not be one.
type lifeListener struct{ app *App }

// Handle implements caddyevents.Handler.
func (l lifeListener) Handle(_ context.Context, event caddy.Event) error {
	if event.Origin() != nil {
		return nil // some module's event of the same name
	}
	a := l.app
	if event.Name() == "started" {
		go a.awaitAdoption()
		return nil
	}
	// Only an adopted config is told to stop, though it may not have noticed yet.
	// Taking effect now keeps it from doing so after its successor.
	a.takeEffect()
	if successor := adoptedApp(); successor != nil {
		successor.takeEffect()
	}
	a.stopRunning()
	return nil
}

// adoptedApp returns the app of the config that is in force, or nil if that has none.
func adoptedApp() *App {
	module, _ := caddy.ActiveContext().AppIfConfigured(host.AppName)
	app, _ := module.(*App)
	return app
}

func (a *App) awaitAdoption() {
	for ; a.running.Err() == nil; time.Sleep(time.Millisecond) {
		if adoptedApp() == a {
			a.takeEffect()
			return
		}
	}
}

// takeEffect switches the log, capacities, metrics and deliveries to this config,
// and then lets its handlers reach the node. Only the first call does anything.
func (a *App) takeEffect() {
	a.settle.Do(func() {
		leases := a.shared.node
		a.shared.log.use(a.logger)
		leases.Activate()
		a.planCapacities()
		a.writeSettings()
		metrics.Serve(a, leases, a.shared.counters)
		a.startDeliveries(a.shared, sync.OnceFunc(func() {
			a.node.Store(leases)
			close(a.settled)
		}))
	})
}
