package file

import (
	"bytes"
	"fmt"
	"hash/crc32"
)

// A batch is stored as one fragment for each sector that it touches: checksum
// (4 bytes), batch index (8), bytes of the batch still to come (4), and as many
// of those as fit. A disk writes a sector whole or not at all, so an interrupted
// write leaves each fragment either valid or all zero. No single changed byte
// does that, whatever the batch holds: the index and the count are never zero.
const (
	sectorBytes         = 512
	fragmentHeaderBytes = 16
)

var blankSector [sectorBytes]byte

// sectorRoom is the distance from offset to the end of its sector.
func sectorRoom(offset int) int { return sectorBytes - offset%sectorBytes }

// padding is the number of zeros after a record that ends at offset, so that
// the next one starts where a fragment fits.
func padding(offset int) int {
	if room := sectorRoom(offset); room <= fragmentHeaderBytes {
		return room
	}
	return 0
}

func blank(piece []byte) bool { return bytes.Equal(piece, blankSector[:len(piece)]) }

// encodeRecord lays a batch out for the given offset in a segment, reusing buf.
func encodeRecord(buf []byte, offset int, index uint64, batch []byte) []byte {
	buf = buf[:0]
	for len(batch) > 0 {
		start := len(buf)
		n := min(len(batch), sectorRoom(offset+start)-fragmentHeaderBytes)
		buf = order.AppendUint32(buf, 0)
		buf = order.AppendUint64(buf, index)
		buf = order.AppendUint32(buf, uint32(len(batch)))
		buf = append(buf, batch[:n]...)
		order.PutUint32(buf[start:], crc32.Checksum(buf[start+4:], castagnoli))
		batch = batch[n:]
	}
	return append(buf, blankSector[:padding(offset+len(buf))]...)
}

// decodeFragment reads the fragment of batch index at the start of piece, which
// runs to the end of a sector. The payload is nil if there is no such fragment.
func decodeFragment(piece []byte, index uint64) (payload []byte, toCome uint32) {
	toCome = order.Uint32(piece[12:])
	end := fragmentHeaderBytes + min(int64(toCome), int64(len(piece)-fragmentHeaderBytes))
	if toCome == 0 || order.Uint64(piece[4:]) != index || order.Uint32(piece) != crc32.Checksum(piece[4:end], castagnoli) {
		return nil, 0
	}
	return piece[fragmentHeaderBytes:end], toCome
}

// scanner walks the records of one segment.
type scanner struct {
	path   string
	data   []byte // the whole file
	offset int    // of the next record
	index  uint64 // of the next record
	batch  []byte
}

func (s *scanner) piece(offset int) []byte { return s.data[offset : offset+sectorRoom(offset)] }

// next returns the next batch, or nil if part of it is unwritten.
func (s *scanner) next() ([]byte, error) {
	s.batch = s.batch[:0]
	var length int64
	for at := s.offset; !s.blankAt(at); {
		payload, toCome := decodeFragment(s.piece(at), s.index)
		if at == s.offset {
			length = int64(toCome)
		}
		if payload == nil || int64(len(s.batch))+int64(toCome) != length {
			return nil, s.corrupt(at)
		}
		s.batch = append(s.batch, payload...)
		at += fragmentHeaderBytes + len(payload)
		if int64(len(s.batch)) == length {
			end := at + padding(at)
			if !blank(s.data[at:end]) {
				return nil, s.corrupt(at)
			}
			s.offset, s.index = end, s.index+1
			return s.batch, nil
		}
	}
	return nil, nil
}

func (s *scanner) blankAt(offset int) bool { return offset == len(s.data) || blank(s.piece(offset)) }

// skipToEnd verifies the rest of the segment, and returns where its last whole
// record starts, or the present offset if it has none.
func (s *scanner) skipToEnd() (int, error) {
	for lastStart := s.offset; ; {
		start := s.offset
		if batch, err := s.next(); err != nil {
			return 0, err
		} else if batch == nil {
			return lastStart, s.checkTail()
		}
		lastStart = start
	}
}

// checkTail verifies that what follows the last whole record is free space, or
// what an interrupted write of just the next one leaves.
func (s *scanner) checkTail() error {
	for at := s.offset; at < len(s.data); at += sectorRoom(at) {
		piece := s.piece(at)
		if payload, _ := decodeFragment(piece, s.index); payload != nil {
			piece = piece[fragmentHeaderBytes+len(payload):]
		}
		if !blank(piece) {
			return s.corrupt(at)
		}
	}
	return nil
}

func (s *scanner) corrupt(offset int) error {
	return damaged(s.path, fmt.Sprintf("does not hold batch %d intact at byte %d", s.index, offset))
}
