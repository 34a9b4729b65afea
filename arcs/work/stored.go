package work

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// Item is a piece of a Ledger in a snapshot. The tags are its stored form.
type Item struct {
	// Saved has one more of a resource's Points.
	Saved *Saved `cbor:"1,keyasint,omitempty"`
	// Job comes without its descriptions. They and its records follow it, and
	// jobs come in the order of their IDs.
	Job          *Header       `cbor:"2,keyasint,omitempty"`
	Descriptions []Description `cbor:"3,keyasint,omitempty"`
	Records      []Record      `cbor:"4,keyasint,omitempty"`
}

// perItem is how many descriptions or records go in one item. It keeps an item of the largest ones
// near the size of a State.
const perItem = 8

// Bytes is an upper bound on the stored size of the item's text.
func (p *Item) Bytes() (bytes int) {
	if p.Saved != nil {
		bytes += p.Saved.Bytes()
	}
	if p.Job != nil {
		bytes += len(p.Job.ID) + len(p.Job.Subscription) + p.Job.bytes()
	}
	for i := range p.Descriptions {
		bytes += p.Descriptions[i].Bytes()
	}
	for i := range p.Records {
		bytes += 32 + p.Records[i].bytes()
	}
	return bytes
}

// Freeze returns the ledger as it is now. Any goroutine may read it later.
func (l *Ledger) Freeze() iter.Seq[Item] {
	saved, jobs := l.saved.Copy(), make([]frozenJob, 0, l.jobs.Len())
	for _, j := range l.jobs.Scan {
		jobs = append(jobs, frozenJob{j.Header, j.records.Copy()})
	}
	return func(yield func(Item) bool) {
		for _, s := range saved.Scan {
			for one := range slices.Chunk(s.Points, 1) {
				if !yield(Item{Saved: &Saved{s.Resource, one, s.Saver}}) {
					return
				}
			}
		}
		for _, j := range jobs {
			if !j.write(yield) {
				return
			}
		}
	}
}

type frozenJob struct {
	header  Header
	records *btree.Map[int32, Record]
}

func (j frozenJob) write(yield func(Item) bool) bool {
	descriptions := j.header.Chunks
	j.header.Chunks = nil
	if !yield(Item{Job: &j.header}) {
		return false
	}
	for some := range slices.Chunk(descriptions, perItem) {
		if !yield(Item{Descriptions: some}) {
			return false
		}
	}
	var some []Record
	for _, r := range j.records.Scan {
		if some == nil {
			some = make([]Record, 0, perItem)
		}
		some = append(some, r)
		if len(some) == perItem {
			if !yield(Item{Records: some}) {
				return false
			}
			some = nil
		}
	}
	return some == nil || yield(Item{Records: some})
}

// Restore adds the next of the items that Freeze gave.
func (l *Ledger) Restore(p *Item) error {
	if s := p.Saved; s != nil {
		l.replace(&Saved{s.Resource, slices.Concat(l.Saved(s.Resource).Points, s.Points), s.Saver})
	}
	lastID, j, _ := l.jobs.Max()
	if h := p.Job; h != nil {
		if h.ID <= lastID || h.ChunkCount < 1 || h.ChunkCount > MaxChunks {
			return fmt.Errorf("job %q is out of order, or has no valid count of chunks", h.ID)
		}
		j = l.Add(*h)
	}
	if len(p.Descriptions)+len(p.Records) == 0 {
		return nil
	}
	if j == nil {
		return errors.New("chunks come before any job")
	}
	j.Chunks = append(j.Chunks, p.Descriptions...)
	l.bytes += (&Spec{Chunks: p.Descriptions}).footprint()
	for _, r := range p.Records {
		if last, _, some := j.records.Max(); some && r.Number <= last || r.Number < 0 || r.Number >= j.ChunkCount || r.Status > Failed {
			return fmt.Errorf("chunk %d of job %q is out of order, or malformed", r.Number, j.ID)
		}
		l.setRecord(j, r)
	}
	return nil
}
