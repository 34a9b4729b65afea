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
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/delivery"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/metrics"
)

// nodes carries each node across reloads, under its store's location.
var nodes = caddy.NewUsagePool()

// sharedNode is a node and its log, used by every config that names its store.
type sharedNode struct {
	location string
	node     *node.Node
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

// Changed implements node.Observer.
func (o logAndMetrics) Changed(events []arcs.Event) {
	o.eventLog.Changed(events)
	o.Count(events)
}

// acquireNode returns the store's node, opening it if no config has. Pair
// each success with one release.
func acquireNode(module StoreModule, logger *zap.Logger) (*sharedNode, error) {
	replacesWorking := anyNodeWorks()
	shared, _, err := nodes.LoadOrNew(module.Location(), func() (caddy.Destructor, error) {
		return openNode(module, logger, replacesWorking)
	})
	if err != nil {
		return nil, fmt.Errorf("opening store %s: %w", module.Location(), err)
	}
	return shared.(*sharedNode), nil
}

func anyNodeWorks() (works bool) {
	nodes.Range(func(_, shared any) bool {
		works = shared.(*sharedNode).node.Failure() == nil
		return !works
	})
	return works
}

// openNode accepts a shared store that is failing, unless a reload would give
// up a working one for it.
func openNode(module StoreModule, logger *zap.Logger, replacesWorking bool) (*sharedNode, error) {
	// Not the config's context, which ends at the next reload.
	ctx := context.Background()
	opened, err := module.Open(ctx)
	if err != nil {
		return nil, err
	}
	shared := &sharedNode{location: module.Location(), log: newEventLog(logger, module.Location()), counters: metrics.NewCounters()}
	if shared.node, err = node.Open(ctx, opened, logAndMetrics{shared.log, shared.counters}, engine.Options{Standby: true}); err != nil {
		shared.log.close()
		return nil, err
	}
	shared.deliveries = delivery.New(shared.node)
	if err := shared.node.Failure(); err != nil && replacesWorking {
		return nil, errors.Join(err, shared.Destruct())
	}
	logger.Info("store opened", zap.String("store", shared.location))
	return shared, nil
}

func (s *sharedNode) release() error {
	_, err := nodes.Delete(s.location)
	return err
}

// Destruct ends deliveries and closes the node. After a reload to other store
// settings, it first stays on as a node for the requests that are still open.
func (s *sharedNode) Destruct() error {
	s.deliveries.Close()
	if caddy.Exiting() || !s.node.Seats.StillNeeded() {
		return s.close()
	}
	go func() {
		for s.node.Seats.StillNeeded() {
			time.Sleep(time.Second)
		}
		if err := s.close(); err != nil {
			caddy.Log().Named(host.AppName).Error("could not close the store", zap.String("store", s.location), zap.Error(err))
		}
	}()
	return nil
}

// close closes the node, and then writes what remains of its log.
func (s *sharedNode) close() error {
	defer s.log.close()
	return s.node.Close()
}
