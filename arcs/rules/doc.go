// Package rules decides who holds what in one application. It has the users, the
// pools, the leases and the queues, and nothing else: no I/O, no clock, and no
// knowledge of jobs, messages or usage. The same calls at the same times always give
// the same decisions. The words used here are explained in docs/reference/glossary.md.
//
// Make a [Leases] with [New]. For each batch of the log, call [Leases.Advance] with the
// batch's time. Then call one method for each command, such as [Leases.Bind] for a
// program or [Leases.Enter] for a request at a gate, and [Leases.ReviewQueues] after it.
// Each method takes [Args] and returns a [Decision]. Whatever changes is reported
// through [Hooks], which is where the extensions are attached.
//
// A lease is not removed when its holder falls idle. It only becomes overdue, and
// the holder is evicted when someone else needs the room. Whether there is room is
// decided by one function, roomIn in room.go, both for someone who asks and for the
// queue's offers. A new admission rule belongs there.
//
// [Leases.View] reads without changing any decision. [Leases.Freeze] and
// [Leases.Restore] write and read snapshots.
//
// Stored commands are applied again at each start, and by every node of a cluster.
// So a change to what an existing command does would change history. Give a new
// behaviour a new argument, whose zero value means the old behaviour.
package rules
