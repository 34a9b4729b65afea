package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
)

// A record, whether a batch or a snapshot's chunk, is a CRC-32C of the rest,
// one byte of format version, and then CBOR.
const (
	formatVersion = 1
	checksumBytes = 4
)

// batch is one entry of the log.
type batch struct {
	Index    uint64         `cbor:"1,keyasint"`
	Writer   uint64         `cbor:"2,keyasint"`
	Moment   arcs.Moment    `cbor:"3,keyasint"`
	Commands []arcs.Command `cbor:"4,keyasint,omitempty"`
	Import   *importPart    `cbor:"5,keyasint,omitempty"`
	// Previous is the checksum of the batch before, if the writer had read it.
	Previous uint32 `cbor:"6,keyasint,omitempty"`
	// Snapshot says that the writer takes one after this batch, so nobody else need.
	Snapshot bool `cbor:"7,keyasint,omitempty"`
}

type record interface{ *batch | *arcs.Chunk }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// decoding refuses a field that it does not know, which would otherwise change
// a command's meaning unseen. These options cannot fail.
var decoding, _ = cbor.DecOptions{
	ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	UTF8:              cbor.UTF8DecodeInvalid,
}.DecMode()

// encoder keeps its buffer between records.
type encoder struct{ buffer bytes.Buffer }

// encode returns bytes that are valid until the encoder's next use.
func encode[R record](e *encoder, r R) ([]byte, error) {
	e.buffer.Reset()
	e.buffer.Write([]byte{checksumBytes: formatVersion})
	if err := cbor.MarshalToBuffer(r, &e.buffer); err != nil {
		return nil, err
	}
	data := e.buffer.Bytes()
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[checksumBytes:], castagnoli))
	return data, nil
}

func checksumOf(record []byte) uint32 {
	if len(record) < checksumBytes {
		return 0
	}
	return binary.BigEndian.Uint32(record)
}

func decode[R record](data []byte, into R) error {
	if len(data) <= checksumBytes || checksumOf(data) != crc32.Checksum(data[checksumBytes:], castagnoli) {
		return damaged(errors.New("wrong checksum"))
	}
	if version := data[checksumBytes]; version != formatVersion {
		return newer(fmt.Errorf("format %d", version))
	}
	err := decoding.Unmarshal(data[checksumBytes+1:], into)
	if _, unknown := errors.AsType[*cbor.UnknownFieldError](err); unknown {
		return newer(err)
	} else if err != nil {
		return damaged(err)
	}
	return nil
}

// decodeBatch uses the room of earlier commands again.
func decodeBatch(index uint64, data []byte, earlier []arcs.Command) (*batch, error) {
	clear(earlier)
	b := &batch{Commands: earlier[:0]}
	err := decode(data, b)
	if err == nil && b.Index != index {
		err = damaged(fmt.Errorf("batch %d stands in its place", b.Index))
	}
	if impossible := b.Moment.Check(); err == nil && impossible != nil {
		err = damaged(impossible)
	}
	for i := 0; err == nil && i < len(b.Commands); i++ {
		if op := b.Commands[i].Op; !op.Known() {
			err = newer(fmt.Errorf("operation %d", op))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("batch %d: %w", index, err)
	}
	return b, nil
}

func damaged(how error) error {
	return fmt.Errorf("%w (%w); restore it from a backup", store.ErrDamaged, how)
}

func newer(what error) error {
	return fmt.Errorf("%w (%w); run that version or a later one", store.ErrNewer, what)
}
