package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/events"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// feedState is an application's events and subscriptions at one moment.
type feedState struct {
	events.Page
	Subscriptions []events.Subscription
	Owed          []events.Owed
	// More is closed when any of them may have changed.
	More  <-chan struct{}
	Epoch epoch
}

// epoch changes when an import or a reload of the log replaces the whole state. After that, an
// event's ID may stand for another event.
type epoch struct{ state *arcs.State }

// readFeed reads the whole journal, with the subscriptions.
func readFeed(n *node.Node, application string) feedState {
	tx := n.Lock()
	defer tx.Unlock()
	f := tx.View(application).Feed()
	return feedState{f.After(0), f.Subscriptions(), f.Owed(), tx.NextBatch(), epoch{tx.State()}}
}

// lead asks for the right to deliver an application's events, which one node has at a time. It
// returns when that right ends unless it is asked for again, or the zero time if another node has it.
func lead(ctx context.Context, n *node.Node, application string) (until time.Time, err error) {
	// It stops a second early, since the other nodes count the term by their own clocks.
	until = time.Now().Add(events.DeliveryTerm - time.Second)
	if !n.Clustered() {
		return until, nil
	}
	var may bool
	n.Inspect(application, func(v arcs.View) { may = v.Feed().MayLead(n.NodeID(), time.Duration(v.Moment().Time)) })
	if !may {
		return time.Time{}, nil
	}
	result, err := n.Calls.Do(ctx, arcs.Command{Op: arcs.Deliver, Application: application, Feed: &events.Args{Node: n.NodeID()}})
	if result.Code != rules.Success {
		return time.Time{}, err
	}
	return until, nil
}

// progressPerCommand keeps a Deliver far smaller than a batch.
const progressPerCommand = 32

// recordProgress commits how far deliveries have come.
func recordProgress(ctx context.Context, n *node.Node, application string, progress []events.Progress) error {
	var calls []arcs.Call
	for some := range slices.Chunk(progress, progressPerCommand) {
		calls = append(calls, arcs.Call{Command: arcs.Command{Op: arcs.Deliver, Application: application, Feed: &events.Args{Progress: some}}})
	}
	_, err := n.Calls.Run(ctx, calls)
	return err
}
