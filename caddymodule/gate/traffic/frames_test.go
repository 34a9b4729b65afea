package traffic

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// First bytes of frames.
const (
	textFrame         = 0x81
	binaryFrame       = 0x82
	compressedFrame   = 0xc1
	unfinishedFrame   = 0x01
	continuationFrame = 0x80
	closeFrame        = 0x88
	pingFrame         = 0x89
	pongFrame         = 0x8a
)

// frame is a client's frame. Its mask and payload look like text frames.
func frame(first byte, size int) []byte {
	header := []byte{first, 0x80 | byte(size)}
	if size > math.MaxUint16 {
		header = binary.BigEndian.AppendUint64([]byte{first, 0x80 | 127}, uint64(size))
	} else if size > 125 {
		header = binary.BigEndian.AppendUint16([]byte{first, 0x80 | 126}, uint16(size))
	}
	return append(header, bytes.Repeat([]byte{textFrame}, 4+size)...)
}

func TestOnlyDataFramesCount(t *testing.T) {
	var scanner frameScanner
	for _, size := range []int{0, 1, 125, 126, 65535, 65536} {
		for first, want := range map[byte]bool{
			textFrame: true, binaryFrame: true, compressedFrame: true, unfinishedFrame: true, continuationFrame: true,
			closeFrame: false, pingFrame: false, pongFrame: false, 0x83: false,
		} {
			for at, b := range frame(first, size) {
				if got := scanner.scan([]byte{b}); got != want {
					t.Fatalf("byte %d of frame %#x of size %d: got %v", at, first, size, got)
				}
			}
		}
	}
}

// dataBytes marks the bytes of data frames, with the whole stream in hand.
func dataBytes(stream []byte) (marks []bool) {
	for len(stream) > 0 {
		var header [10]byte
		copy(header[:], stream)
		size, payload := uint64(2), uint64(header[1]%128)
		switch payload {
		case 126:
			size, payload = 4, uint64(binary.BigEndian.Uint16(header[2:]))
		case 127:
			size, payload = 10, binary.BigEndian.Uint64(header[2:])
		}
		rest := uint64(len(stream))
		size = min(size+4*uint64(header[1]/128)+min(payload, rest), rest)
		marks = append(marks, slices.Repeat([]bool{header[0]%16 < 3}, int(size))...)
		stream = stream[size:]
	}
	return marks
}

func FuzzFrameScanner(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(slices.Concat(frame(pingFrame, 3), frame(unfinishedFrame, 300), frame(pongFrame, 125), frame(continuationFrame, 0), frame(closeFrame, 2)), seed)
		f.Add([]byte{pingFrame, 1, textFrame, textFrame, 0, pongFrame, 127, 0, 0, 0, 0, 0, 0, 0, 1, textFrame, textFrame}, seed)
		f.Add(append([]byte{pingFrame}, bytes.Repeat([]byte{0xff}, 40)...), seed)
	}
	f.Fuzz(func(t *testing.T, stream []byte, seed uint64) {
		original, marks := bytes.Clone(stream), dataBytes(stream)
		random := rand.New(rand.NewPCG(seed, 0))
		var scanner frameScanner
		for from := 0; from < len(stream); {
			to := min(from+random.IntN(2<<random.IntN(8)), len(stream))
			if got := scanner.scan(stream[from:to]); got != slices.Contains(marks[from:to], true) {
				t.Fatalf("bytes %d to %d: got %v", from, to, got)
			}
			from = to
		}
		if !bytes.Equal(stream, original) {
			t.Fatal("the stream was changed")
		}
	})
}
