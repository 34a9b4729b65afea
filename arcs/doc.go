// Package arcs is the state machine. It applies the log's commands to the lease rules
// and their extensions, and takes snapshots of them. It has no I/O and reads no clock,
// so the same commands at the same times always give the same results, and every reader
// of one log reaches the same state.
//
// For each batch, call [State.Advance] with its time and then [State.Apply] for each
// [Command]. [State.TakeEvents] returns what has changed. [State.View] reads an
// application. [State.Snapshot] cuts the whole state into parts, from which a [Restorer]
// builds it again.
//
// Each application has its own lease rules (package rules) and its extensions: the
// ledger (ledger), alerts of long waits (alerts), the
// usage history (usage), the journal of events (events), requests between users (messages),
// who opened and saved what (edits), and saved state and jobs (work). The extensions know the rules, but the
// rules know only their own hooks, which hooks.go passes on.
//
// To add an operation, give it the next number and a row in the table in operations.go.
package arcs
