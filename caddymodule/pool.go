package caddymodule

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine/delivery"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/metrics"
)

// engines carries each engine across reloads, under its store's location.
var engines = caddy.NewUsagePool()

// sharedEngine is an engine and its log, used by every config that names its store.
type sharedEngine struct {
	location string
	engine   *engine.Engine
	log      *eventLog
	counters *metrics.Counters

	deliveries *delivery.Service
	// adopting keeps a config that has been replaced from configuring deliveries last.
	adopting sync.Mutex
}

// logAndMetrics tells both the log and the metrics.
type logAndMetrics struct {
	*eventLog
	*metrics.Counters
}

// Changed implements engine.Observer.
func (o logAndMetrics) Changed(events []arcs.Event) {
	o.eventLog.Changed(events)
	o.Count(events)
}

// acquireEngine returns the store's engine, opening it if no config has. Pair
// each success with one release.
func acquireEngine(module StoreModule, logger *zap.Logger) (*sharedEngine, error) {
	replacesWorking := anyEngineWorks()
	shared, _, err := engines.LoadOrNew(module.Location(), func() (caddy.Destructor, error) {
		return openEngine(module, logger, replacesWorking)
	})
	if err != nil {
		return nil, fmt.Errorf("opening store %s: %w", module.Location(), err)
	}
	return shared.(*sharedEngine), nil
}

func anyEngineWorks() (works bool) {
	engines.Range(func(_, shared any) bool {
		works = shared.(*sharedEngine).engine.Failure() == nil
		return !works
	})
	return works
}

// openEngine accepts a shared store that is failing, unless a reload would give
// up a working one for it.
func openEngine(module StoreModule, logger *zap.Logger, replacesWorking bool) (*sharedEngine, error) {
	// Not the config's context, which ends at the next reload.
	ctx := context.Background()
	opened, err := module.Open(ctx)
	if err != nil {
		return nil, err
	}
	shared := &sharedEngine{location: module.Location(), log: newEventLog(logger, module.Location()), counters: metrics.NewCounters()}
	if shared.engine, err = engine.Open(ctx, opened, engine.Options{Observer: logAndMetrics{shared.log, shared.counters}, Standby: true}); err != nil {
		shared.log.close()
		return nil, err
	}
	shared.deliveries = delivery.New(shared.engine)
	if err := shared.engine.Failure(); err != nil && replacesWorking {
		return nil, errors.Join(err, shared.Destruct())
	}
	logger.Info("store opened", zap.String("store", shared.location))
	return shared, nil
}

func (s *sharedEngine) release() error {
	_, err := engines.Delete(s.location)
	return err
}

// Destruct ends deliveries and closes the engine. After a reload to other store
// settings, it first stays on as a node for the requests that are still open.
func (s *sharedEngine) Destruct() error {
	s.deliveries.Close()
	if caddy.Exiting() || !s.engine.StillNeeded() {
		return s.close()
	}
	go func() {
		for s.engine.StillNeeded() {
			time.Sleep(time.Second)
		}
		if err := s.close(); err != nil {
			caddy.Log().Named(host.AppName).Error("could not close the store", zap.String("store", s.location), zap.Error(err))
		}
	}()
	return nil
}

// close closes the engine, and then writes what remains of its log.
func (s *sharedEngine) close() error {
	defer s.log.close()
	return s.engine.Close()
}
