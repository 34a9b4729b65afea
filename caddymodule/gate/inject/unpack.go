package inject

import (
	"io"
	"iter"
	"sync"
)

// unpacker turns a decoder, which reads, into something that can be written to. The decoder
// runs as a coroutine, and pauses whenever it has used all that was written so far.
type unpacker struct {
	input []byte
	pause func(struct{}) bool
	// resume runs the decoder until it pauses, and stop until it ends.
	resume func() (struct{}, bool)
	stop   func()
	err    error
}

const chunkBytes = 64 << 10

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// unpack returns an unpacker that writes what it has decoded to output.
func (c *coding) unpack(output io.Writer) *unpacker {
	u := new(unpacker)
	u.resume, u.stop = iter.Pull(func(pause func(struct{}) bool) {
		u.pause = pause
		d, chunk := c.decoders.Get().(decoder), chunks.Get().(*[chunkBytes]byte)
		defer c.decoders.Put(d)
		defer chunks.Put(chunk)
		if u.err = d.Reset(u); u.err == nil {
			// A decoder's own WriteTo may keep what it has decoded until more comes.
			_, u.err = io.CopyBuffer(output, struct{ io.Reader }{d}, chunk[:])
		}
	})
	return u
}

// Read is for the decoder.
func (u *unpacker) Read(p []byte) (int, error) {
	for len(u.input) == 0 {
		if !u.pause(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(p, u.input)
	u.input = u.input[n:]
	return n, nil
}

func (u *unpacker) write(p []byte) error {
	u.input = p
	u.resume()
	u.input = nil
	return u.err
}

// close fails if the input was not a whole stream.
func (u *unpacker) close() error {
	u.stop()
	return u.err
}
