package caddymodule

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// declareTimeout is the longest that requests wait for a config's webhooks to be stored.
const declareTimeout = 2 * time.Second

// startDeliveries hands this config to the node's deliveries, and calls serve
// once requests can no longer make events that its webhooks would miss.
func (a *App) startDeliveries(shared *sharedNode, serve func()) {
	applications, webhooks := a.deliveryConfig()
	if webhooks == 0 {
		serve()
		go a.configureDeliveries(shared, applications)
		return
	}
	go func() {
		defer serve()
		ctx, cancel := context.WithTimeout(a.running, declareTimeout)
		defer cancel()
		context.AfterFunc(ctx, serve)
		for _, attempted := range a.configureDeliveries(shared, applications) {
			select {
			case <-attempted:
			case <-ctx.Done():
			}
		}
	}()
}

func (a *App) deliveryConfig() (applications []delivery.Application, webhooks int) {
	failures, toCaddy := host.NewThrottle(a.logger), a.emitter.webhooks()
	for id, application := range a.deliveries {
		application.Webhooks = slices.Concat(application.Webhooks, toCaddy)
		application.Failed = func(subscription string, err error) {
			failures.Warn("delivery failed", zap.String("application", id), zap.String("subscription", subscription), zap.Error(err))
		}
		applications = append(applications, application)
		webhooks += len(application.Webhooks)
	}
	return applications, webhooks
}

// configureDeliveries does nothing if another reload has replaced the config meanwhile.
func (a *App) configureDeliveries(shared *sharedNode, applications []delivery.Application) []<-chan struct{} {
	shared.adopting.Lock()
	defer shared.adopting.Unlock()
	if adoptedApp() != a {
		return nil
	}
	return shared.deliveries.Configure(applications)
}
