package engine

import (
	"context"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

// mode is all that differs between a store that only this engine writes, which is solo, and
// one that the nodes of a cluster share.
type mode interface {
	writing
	// nodeID, mayHaveSlept, mayRunAhead and safeFor are the exported methods of those names.
	nodeID() uint64
	mayHaveSlept() bool
	mayRunAhead(Tx, rules.Standing) bool
	safeFor(rules.Standing) time.Duration
}

// writing is the part of a mode that the writer calls.
type writing interface {
	// start reads the log for the first time. It returns an error only if the store can never serve.
	// Work that it leaves running ends with the second context.
	start(ctx, running context.Context) error
	// step catches up with the log, and writes one batch if one is needed.
	step(context.Context) error
	// complete adds the mode's own fields to a proposal that has its commands.
	complete(*proposal)
	// applied follows each batch, whichever node wrote it.
	applied(tx Tx, b *record.Batch, own bool)
	// resumeAt is the uptime before which this node should not write.
	resumeAt() time.Duration
}
