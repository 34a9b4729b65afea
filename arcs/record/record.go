// Package record turns batches, and the parts of snapshots, into the bytes that a store
// keeps, and back. docs/contributing/formats.md describes the format.
//
// A record is a CRC-32C of the rest, one byte of format version, and then CBOR. Write one
// with an [Encoder], and read it with [DecodeBatch] or [DecodePart]. Their errors wrap
// store.ErrDamaged or store.ErrNewer, and tell the operator what to do.
package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

const (
	formatVersion = 1
	checksumBytes = 4
	// HeaderBytes is how much of a record comes before its CBOR.
	HeaderBytes = checksumBytes + 1
	// MaxContentBytes is the most that a batch can carry, leaving room for its own fields.
	MaxContentBytes = store.MaxRecordBytes - 1024
)

// Batch is one entry of the log. The tags here and below are its stored form.
type Batch struct {
	Index uint64 `cbor:"1,keyasint"`
	// Writer is a random number that tells one engine's batches from any other's.
	Writer   uint64         `cbor:"2,keyasint"`
	Moment   clock.Moment   `cbor:"3,keyasint"`
	Commands []arcs.Command `cbor:"4,keyasint,omitempty"`
	Import   *ImportStep    `cbor:"5,keyasint,omitempty"`
	// Previous is the checksum of the batch before, if the writer had read it.
	Previous uint32 `cbor:"6,keyasint,omitempty"`
	// Snapshot says that the writer takes one after this batch, so that no other node needs to.
	Snapshot bool `cbor:"7,keyasint,omitempty"`
}

// ImportStep carries one part of an export through the log. An import takes effect at
// its last step, and only if all its steps were consecutive batches. That makes it
// atomic on any store.
type ImportStep struct {
	// Number counts from 0.
	Number int `cbor:"1,keyasint"`
	// Record is the encoded part.
	Record []byte `cbor:"2,keyasint"`
	Last   bool   `cbor:"3,keyasint,omitempty"`
}

type content interface{ *Batch | *arcs.Part }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// decoding refuses a field that it does not know. Ignoring it would change the meaning
// of a newer version's command without anyone noticing. These options cannot fail.
var decoding, _ = cbor.DecOptions{
	ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	UTF8:              cbor.UTF8DecodeInvalid,
}.DecMode()

// Encoder writes records into one buffer, so each is valid only until the next.
type Encoder struct{ data []byte }

// Batch encodes a batch, as if it had more commands after its own.
func (e *Encoder) Batch(b *Batch, more ...*arcs.Command) (_ []byte, err error) {
	rest := *b
	rest.Commands = nil
	if e.data, err = begin(e.data, &rest); err == nil && len(b.Commands)+len(more) > 0 {
		e.data, err = appendCommands(e.data, b.Commands, more)
	}
	return sealed(e.data), err
}

// Part encodes a part of a snapshot.
func (e *Encoder) Part(p *arcs.Part) (_ []byte, err error) {
	e.data, err = begin(e.data, p)
	return sealed(e.data), err
}

// begin writes a record over an earlier one, with no checksum yet.
func begin[C content](earlier []byte, c C) ([]byte, error) {
	buffer := bytes.NewBuffer(earlier[:0])
	buffer.Write([]byte{checksumBytes: formatVersion})
	err := cbor.MarshalToBuffer(c, buffer)
	return buffer.Bytes(), err
}

func sealed(data []byte) []byte {
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[checksumBytes:], castagnoli))
	return data
}

// Checksum returns the one that a record begins with, without checking it.
func Checksum(record []byte) uint32 {
	if len(record) < checksumBytes {
		return 0
	}
	return binary.BigEndian.Uint32(record)
}

func decode[C content](data []byte, into C) error {
	if len(data) < HeaderBytes || Checksum(data) != crc32.Checksum(data[checksumBytes:], castagnoli) {
		return Damaged(errors.New("wrong checksum"))
	}
	if version := data[checksumBytes]; version != formatVersion {
		return newer(fmt.Errorf("format %d", version))
	}
	err := decoding.Unmarshal(data[HeaderBytes:], into)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return newer(err)
	} else if err != nil {
		return Damaged(err)
	}
	return nil
}

// DecodePart reads a part of a snapshot.
func DecodePart(data []byte) (*arcs.Part, error) {
	part := new(arcs.Part)
	return part, decode(data, part)
}

// DecodeBatch reads the batch that a store has at an index. To save memory it writes over
// spare, which should be the Commands of the batch that it last returned, or nil.
func DecodeBatch(index uint64, data []byte, spare []arcs.Command) (*Batch, error) {
	clear(spare)
	b := &Batch{Commands: spare[:0]}
	err := decode(data, b)
	if err == nil {
		err = b.check(index)
	}
	if err != nil {
		return nil, fmt.Errorf("batch %d: %w", index, err)
	}
	return b, nil
}

func (b *Batch) check(index uint64) error {
	if b.Index != index {
		return Damaged(fmt.Errorf("batch %d stands in its place", b.Index))
	}
	if err := b.Moment.Check(); err != nil {
		return Damaged(err)
	}
	for i := range b.Commands {
		if op := b.Commands[i].Op; !op.Known() {
			return newer(fmt.Errorf("operation %d", op))
		}
	}
	return nil
}

// Damaged marks a cause as damage to the store.
func Damaged(how error) error {
	return fmt.Errorf("%w (%w); restore it from a backup", store.ErrDamaged, how)
}

func newer(what error) error {
	return fmt.Errorf("%w (%w); run that version or a later one", store.ErrNewer, what)
}
