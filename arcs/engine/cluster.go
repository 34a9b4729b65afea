package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

const (
	// reachTimeout is how long a node that is starting waits for a sign of its store.
	reachTimeout = 2 * time.Second
	loadTimeout  = 2 * time.Minute
	// joinTime is how long a node that has loaded listens for another's tick, before it
	// concludes that none was running and that there has been an outage.
	joinTime = 2 * tickInterval
	// shortestSleep is the least by which the wall clock must jump ahead to count as a suspension.
	shortestSleep = 100 * time.Millisecond
)

// cluster is the mode of a store that several nodes write. They have no leader. Each appends
// its batch at the log's next index, and one that loses the race reads the winner's batch and
// tries again.
type cluster struct {
	e        *Engine
	store    store.Shared
	follower follower
	turn     turn
	// loaded is false while the log must be read afresh, from its snapshot.
	loaded bool
	fences fenceClock
	// latency is how long the latest append took.
	latency time.Duration
	// knownWallLead is wallLead as it was when this node last caught up.
	knownWallLead atomic.Int64
}

func newCluster(e *Engine, s store.Shared) *cluster {
	c := &cluster{e: e, store: s, follower: follower{e: e, announced: make(chan announcement, keptAnnouncements)}}
	c.knownWallLead.Store(c.wallLead())
	return c
}

func (c *cluster) start(ctx, running context.Context) error {
	err := c.reach(ctx)
	if err == nil {
		err = c.load(ctx)
	}
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewer) {
		return err
	}
	if err != nil {
		c.e.writer.fail(err)
	}
	c.e.writer.background.Go(func() { c.store.Watch(running, c.follower.heard) })
	return nil
}

// reach asks for a batch that cannot exist, which a store that is up refuses at once.
// Without it, a store that is down would hold up the start for the whole of loadTimeout.
func (c *cluster) reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	err := c.store.Read(ctx, math.MaxInt64-1, func(uint64, []byte) error { return nil })
	if err != nil && !errors.Is(err, store.ErrRewound) {
		return fmt.Errorf("reaching the store: %w", err)
	}
	return nil
}

func (c *cluster) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	e, began := c.e, c.e.Uptime()
	if err := e.writer.load(ctx, true); err != nil {
		return err
	}
	c.loaded, c.follower.readAt, c.follower.confirmedAt = true, began, began
	c.fences.saw(e.replica.state.FenceFloor(), e.Uptime())
	if e.clock.ticking && !errors.Is(e.Failure(), errRestored) {
		c.turn.resume = e.Uptime() + joinTime
	}
	return nil
}

func (c *cluster) step(ctx context.Context) error {
	wallLead, slept := c.wallLead(), c.mayHaveSlept()
	if slept {
		c.follower.missed.Store(true)
	}
	if !c.loaded {
		if err := c.load(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.callersPatience())
	defer cancel()
	err := c.follower.follow(ctx)
	if err == nil {
		c.caughtUp(wallLead, slept)
		err = c.write(ctx)
	}
	if errors.Is(err, errRestored) {
		// A snapshot that is being written now would stand for batches that the store has lost.
		c.e.writer.snapshots.abandon()
	}
	c.loaded = !errors.Is(err, errRestored) && !errors.Is(err, store.ErrTrimmed)
	return err
}

// callersPatience is how much longer those who are waiting now will go on waiting.
func (c *cluster) callersPatience() time.Duration {
	defer c.e.Lock().Unlock()
	if len(c.e.queue.groups) == 0 {
		return storeTimeout
	}
	return c.e.queue.groups[0].began + storeTimeout - c.e.Uptime()
}

func (c *cluster) caughtUp(wallLead int64, slept bool) {
	if slept {
		tx := c.e.Lock()
		defer tx.Unlock()
		c.e.listeners.notify(tx, Interrupted)
	}
	c.knownWallLead.Store(wallLead)
}

func (c *cluster) write(ctx context.Context) error {
	w := c.e.writer
	p := w.propose(false)
	if p == nil {
		return nil
	}
	if c.e.proposed == nil {
		// With nothing to append, only a read can show that no other node has written first.
		err := c.follower.catchUp(ctx)
		w.answerReads(p, err)
		return err
	}
	took, err := w.commit(ctx, p)
	switch {
	case err == nil:
		c.latency, c.follower.confirmedAt = took, p.dated
		c.turn.wrote(p.Index, c.e.Uptime(), took)
	case errors.Is(err, store.ErrConflict):
		c.latency = took
		if err = c.follower.follow(ctx); c.e.replica.next == p.Index {
			// Nobody else wrote at that index, so the conflict means that the batch before it has changed.
			c.follower.missed.Store(true)
		}
	}
	return err
}

func (c *cluster) complete(p *proposal) {
	p.Moment.Skew = skewFor(c.latency)
	// Only a call can grant a lease, so a batch of activity alone needs no floor.
	if len(p.called) > 0 {
		p.Moment.FenceFloor = c.fences.read(p.dated, p.Moment.Wall)
	}
}

func (c *cluster) applied(tx Tx, b *record.Batch, own bool) {
	c.fences.saw(tx.State().FenceFloor(), c.e.Uptime())
	if !own {
		c.turn.passed(b, c.e.Uptime(), c.e.proposed != nil || tx.hasWork())
	}
}

func (c *cluster) resumeAt() time.Duration { return c.turn.resume }

func (c *cluster) nodeID() uint64 { return c.e.id }

// mayRunAhead must also fear another node's batch, which may come before the one with the
// activity. So it wants half the threshold in hand. A node that is cut off cannot write at
// all, and serves its holders for as long as no other node could evict them.
func (c *cluster) mayRunAhead(tx Tx, s rules.Standing) bool {
	switch {
	case c.mayHaveSlept():
		return false
	case tx.Failing():
		return c.safeFor(s) > 0
	}
	return !s.Excused && s.Halfway >= c.e.clock.ceiling.by(c.e.Uptime())
}

func (c *cluster) safeFor(s rules.Standing) time.Duration {
	if s.Deadline == clock.Never {
		return math.MaxInt64
	}
	return time.Duration(s.Deadline - c.e.clock.ceiling.by(c.e.Uptime()))
}

// wallLead is how far the wall clock is ahead of the monotonic one.
func (c *cluster) wallLead() int64 { return c.e.wallTime().UnixNano() - int64(c.e.Uptime()) }

// mayHaveSlept goes by a jump of the wall clock, because the monotonic clock stands still
// while a machine is suspended.
func (c *cluster) mayHaveSlept() bool {
	return c.wallLead()-c.knownWallLead.Load() > int64(shortestSleep)
}
