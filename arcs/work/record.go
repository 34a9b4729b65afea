package work

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/arcs/internal/limit"
)

// Status is where a chunk stands. The numbers are stored.
type Status uint8

// The statuses. A Running chunk is stored as Pending, since its lease says that it runs.
const (
	Pending Status = 0
	Closed  Status = 1
	Failed  Status = 2
	Running Status = 3
)

func (s Status) String() string { return [...]string{"pending", "closed", "failed", "running"}[s] }

// Record is what has become of a chunk. The tags are its stored form.
type Record struct {
	Number int32  `cbor:"1,keyasint"`
	Status Status `cbor:"2,keyasint,omitempty"`
	// Attempts counts the attempts that have ended. The fields below describe the latest of them.
	Attempts int32  `cbor:"3,keyasint,omitempty"`
	Code     int32  `cbor:"4,keyasint,omitempty"`
	Outputs  string `cbor:"5,keyasint,omitempty"`
	Error    string `cbor:"6,keyasint,omitempty"`
}

func (r *Record) bytes() int { return len(r.Outputs) + len(r.Error) }

// Record returns the chunk's record. Until an attempt has ended, it has only the chunk's number.
func (c Chunk) Record() Record {
	r, _ := c.Job.records.Get(c.Number)
	r.Number = c.Number
	return r
}

// Finished reports whether the chunk has closed, or has failed for good.
func (c Chunk) Finished() bool { return c.Record().Status != Pending }

// OnLastAttempt reports whether one more failure finishes the chunk.
func (c Chunk) OnLastAttempt() bool { return c.Record().Attempts+1 >= c.Job.attempts() }

// MayRecord says why there would be no room for the end of an attempt.
func (l *Ledger) MayRecord(c Chunk) error {
	if l.records >= MaxRecords && c.Record().Attempts == 0 {
		return limit.Reached("an application", MaxRecords, "chunks that have been worked on, and they count until their jobs are discarded")
	}
	return nil
}

// Missing says which required outputs a close lacks, if any.
func (j *Job) Missing(outputs string) (cause string) {
	if len(j.Requires) == 0 {
		return ""
	}
	var given map[string]json.RawMessage
	_ = json.Unmarshal([]byte(outputs), &given) // It fails only if there are none.
	var missing []string
	for _, name := range j.Requires {
		if given[name] == nil {
			missing = append(missing, strconv.Quote(name))
		}
	}
	if missing == nil {
		return ""
	}
	return "a required output is missing: " + strings.Join(missing, ", ")
}

// Conclude ends an attempt by Close or Fail, and drops the chunk's state.
func (l *Ledger) Conclude(c Chunk, r *Args, room limit.Room) error {
	old, resource := c.Record(), c.Resource()
	next := Record{Status: Closed, Outputs: strings.Clone(r.Outputs)}
	if r.Outcome == Fail {
		next.Status, next.Error, next.Code = Pending, strings.Clone(r.Error), r.Code
	}
	if err := l.MayRecord(c); err != nil {
		return err
	} else if err := room.Check(next.bytes() - old.bytes() - l.Saved(resource).Bytes()); err != nil {
		return err
	}
	l.Drop(resource)
	l.endAttempt(c, next)
	return nil
}

// Abandoned is the Error of an attempt whose holder left without Finish.
const Abandoned = "abandoned"

// Abandon ends an attempt whose holder left without Finish. The saved state stays. If there is no
// room for the chunk's record, the attempt is not counted.
func (l *Ledger) Abandon(c Chunk) {
	if l.MayRecord(c) == nil {
		l.endAttempt(c, Record{Error: Abandoned})
	}
}

func (l *Ledger) endAttempt(c Chunk, r Record) {
	r.Number, r.Attempts = c.Number, c.Record().Attempts+1
	if r.Status == Pending && r.Attempts >= c.Job.attempts() {
		r.Status = Failed
	}
	l.setRecord(c.Job, r)
}

func (l *Ledger) setRecord(j *Job, r Record) {
	old, replaced := j.records.Load(r.Number, r)
	growth := r.bytes() - old.bytes()
	l.bytes += growth
	j.recordBytes += growth
	if !replaced {
		l.records++
	}
	switch r.Status {
	case Closed:
		j.closed++
	case Failed:
		j.failed++
	default:
		return
	}
	j.retire(r.Number)
}
