package work

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/btree"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
)

// Spec is what Submit says of a job. The tags here and below are the stored form.
type Spec struct {
	ChunkCount int32  `cbor:"1,keyasint"`
	Experiment string `cbor:"2,keyasint,omitempty"`
	// Chunks describes the first chunks, which need not be all.
	Chunks []Description `cbor:"3,keyasint,omitempty"`
	// Requires names the outputs that a close must have.
	Requires []string `cbor:"4,keyasint,omitempty"`
	// Attempts is how many a chunk gets in all. 0 means DefaultAttempts.
	Attempts int32  `cbor:"5,keyasint,omitempty"`
	Callback string `cbor:"6,keyasint,omitempty"`
}

// Description tells a worker what a chunk is. An empty field is absent.
type Description struct {
	_        struct{} `cbor:",toarray"`
	Location string
	// Size is a whole number in its plain decimal form.
	Size               string
	StartTime, EndTime string
	Source             string
}

// Bytes is an upper bound on the stored size of the description.
func (d *Description) Bytes() int {
	return 16 + len(d.Location) + len(d.Size) + len(d.StartTime) + len(d.EndTime) + len(d.Source)
}

func (t *Spec) bytes() int {
	bytes := len(t.Experiment) + len(t.Callback)
	for i := range t.Chunks {
		bytes += t.Chunks[i].Bytes()
	}
	for _, name := range t.Requires {
		bytes += 16 + len(name)
	}
	return bytes
}

// footprint is what the spec counts for in the application's limit on text. It adds something for
// each description, since even an empty one takes memory.
func (t *Spec) footprint() int { return t.bytes() + 64*len(t.Chunks) }

func (t *Spec) attempts() int32 { return cmp.Or(t.Attempts, DefaultAttempts) }

// Equal reports whether two Submits describe the same job.
func (t *Spec) Equal(other *Spec) bool {
	return t.ChunkCount == other.ChunkCount && t.Experiment == other.Experiment && t.attempts() == other.attempts() &&
		t.Callback == other.Callback && sameNames(t.Requires, other.Requires) && slices.Equal(t.Chunks, other.Chunks)
}

// sameNames reports whether two lists have the same names, in any order.
func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Header is what a job has beside the records of its chunks.
type Header struct {
	ID   string `cbor:"1,keyasint"`
	Spec `cbor:"2,keyasint"`
	// Submitted is in Unix milliseconds.
	Submitted int64 `cbor:"3,keyasint,omitempty"`
	// Subscription is the ID of the one that serves Callback.
	Subscription string `cbor:"4,keyasint,omitempty"`
}

// Job is a row of numbered chunks. A chunk that nobody has touched takes no memory.
type Job struct {
	Header
	records                     btree.Map[int32, Record]
	closed, failed, recordBytes int
	occupancy
}

// Remaining counts the chunks that are not finished.
func (j *Job) Remaining() int { return int(j.ChunkCount) - j.closed - j.failed }

// Job returns the job with an ID, or nil.
func (l *Ledger) Job(id string) *Job {
	j, _ := l.jobs.Get(id)
	return j
}

// Admit says why a new job would not fit.
func (l *Ledger) Admit(t *Spec, room limit.Room) error {
	if l.jobs.Len() >= MaxJobs {
		return limit.Reached("an application", MaxJobs, "jobs, and a finished job counts until it is discarded")
	}
	return room.Check(t.footprint())
}

// Add makes a job whose ID is not in use.
func (l *Ledger) Add(h Header) *Job {
	j := &Job{Header: h}
	l.jobs.Set(h.ID, j)
	l.bytes += h.footprint()
	return j
}

// Discard removes a job and the state of its chunks.
func (l *Ledger) Discard(j *Job) {
	for _, s := range l.SavedFrom(j.ID+"/", "", MaxStates) {
		if c, _ := l.ChunkOf(s.Resource); c.Job == j {
			l.Drop(s.Resource)
		}
	}
	l.bytes, l.records = l.bytes-j.footprint()-j.recordBytes, l.records-j.records.Len()
	l.jobs.Delete(j.ID)
}

// Chunk is one piece of a job.
type Chunk struct {
	Job    *Job
	Number int32
}

// Resource names the chunk.
func (c Chunk) Resource() string { return c.Job.ID + "/" + strconv.Itoa(int(c.Number)) }

// Description is empty if Submit gave none.
func (c Chunk) Description() Description {
	if int(c.Number) < len(c.Job.Chunks) {
		return c.Job.Chunks[c.Number]
	}
	return Description{}
}

// ChunkOf reports whether a resource is a chunk, and which.
func (l *Ledger) ChunkOf(resource string) (Chunk, bool) {
	if l.jobs.Len() == 0 {
		return Chunk{}, false
	}
	slash := strings.LastIndexByte(resource, '/')
	j, digits := l.Job(resource[:max(slash, 0)]), resource[slash+1:]
	if j == nil {
		return Chunk{}, false
	}
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || int32(n) >= j.ChunkCount || digits[0] == '0' && len(digits) > 1 {
		return Chunk{}, false
	}
	return Chunk{j, int32(n)}, true
}
