// Package work keeps what outlives a holder: the saved state of resources, and jobs with the fate
// of their chunks. It is part of the deterministic state.
//
// A [Service] runs the commands, such as Save and Claim, and keeps their results in a [Ledger].
// Each chunk of a job is an ordinary resource, so the lease rules decide who holds it. The service
// hears of that through PoolChanged, PoolClosed and LeaseEnding.
package work

import (
	"github.com/tidwall/btree"
)

// These are the limits of one call. Replay depends on MaxChunks and DefaultAttempts.
const (
	MaxStateBytes = 256 << 10
	// MaxJobIDBytes leaves room in an identifier for the names that are made from it.
	MaxJobIDBytes = 1000
	MaxChunks     = 2_000_000
	// MaxDescriptionsBytes, a sum of Description.Bytes, lets a Submit fit one
	// record of a store. MaxDescriptionBytes bounds each field of a description.
	MaxDescriptionsBytes = 896 << 10
	MaxDescriptionBytes  = 4 << 10
	MaxRequires          = 32
	MaxAttempts          = 1000
	DefaultAttempts      = 3
)

// The first of these limits is for one resource, and the rest are for one application. Replay
// depends on these values.
const (
	MaxSavepoints = 32
	// MaxStates counts current states and savepoints.
	MaxStates = 1_000_000
	MaxJobs   = 10_000
	// MaxRecords counts the chunks that are finished or have used an attempt.
	MaxRecords = 4_000_000
)

// Outcome says how a holder finishes. The names are stored.
type Outcome string

// The outcomes.
const (
	// Suspend keeps the state.
	Suspend Outcome = "suspend"
	// Reset goes back to a savepoint, or to nothing.
	Reset Outcome = "reset"
	// Undo goes back to what the holder found.
	Undo Outcome = "undo"
	// Close completes the work and drops the state.
	Close Outcome = "close"
	// Fail drops the state, and uses one of a chunk's attempts.
	Fail Outcome = "fail"
)

// Outcomes lists them all.
var Outcomes = []Outcome{Suspend, Reset, Undo, Close, Fail}

// Args are the arguments of a command that are for the Ledger. The tags are their stored form.
type Args struct {
	Job       string  `cbor:"1,keyasint,omitempty"`
	Spec      *Spec   `cbor:"2,keyasint,omitempty"`
	State     string  `cbor:"3,keyasint,omitempty"`
	Savepoint string  `cbor:"4,keyasint,omitempty"`
	Outcome   Outcome `cbor:"5,keyasint,omitempty"`
	// Outputs is a flat JSON object.
	Outputs string `cbor:"6,keyasint,omitempty"`
	Error   string `cbor:"7,keyasint,omitempty"`
	Code    int32  `cbor:"8,keyasint,omitempty"`
}

// Bytes is an upper bound on the stored size of the arguments.
func (r *Args) Bytes() int {
	if r == nil {
		return 0
	}
	bytes := 96 + len(r.Job) + len(r.State) + len(r.Savepoint) + len(r.Outputs) + len(r.Error)
	if r.Spec != nil {
		bytes += r.Spec.bytes()
	}
	return bytes
}

// Answer is what a command has to say beside its code.
type Answer struct {
	// State is empty if there is none.
	State, LastSavepoint string
	// Error says why a close counted as a failure.
	Error string

	// A Claim gives these two for any job that exists.
	ChunkCount, Remaining int
	// The rest describe the chunk that it bound. Attempt counts from 1.
	Resource, Experiment string
	Chunk, Attempt       int
	Description
}

// Ledger has the jobs and the saved state of one application. The zero Ledger is empty and ready.
type Ledger struct {
	// Snapshots share the values of saved, so they are replaced and never changed.
	saved btree.Map[string, *Saved]
	jobs  btree.Map[string, *Job]

	bytes, states, records int
}

// Bytes is the size of all the text that the ledger keeps.
func (l *Ledger) Bytes() int { return l.bytes }

// Len counts the jobs, and the resources that have saved state.
func (l *Ledger) Len() (jobs, saved int) { return l.jobs.Len(), l.saved.Len() }

// Empty reports whether there is neither a job nor saved state.
func (l *Ledger) Empty() bool { return l.jobs.Len()+l.saved.Len() == 0 }
