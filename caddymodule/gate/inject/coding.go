package inject

import (
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// coding is a content coding that pages are unpacked from and packed into again. Each page
// is packed once and thrown away, so the encoders are set for speed.
type coding struct{ decoders, encoders sync.Pool }

type decoder interface {
	io.Reader
	Reset(io.Reader) error
}

type encoder interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

const (
	// largestZstdWindow is the most that a browser accepts (RFC 9659).
	largestZstdWindow = 8 << 20
	// The encoders' windows bound the memory that each page takes.
	zstdWindow       = 128 << 10
	brotliWindowBits = 18
	brotliQuality    = 1
)

// The constructors fail only for options that are out of range.
var codings = map[string]*coding{
	"gzip": newCoding(
		func() decoder { return new(gzip.Reader) },
		func() encoder {
			e, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
			return e
		}),
	"zstd": newCoding(
		func() decoder {
			d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestZstdWindow))
			return d
		},
		func() encoder {
			e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(zstdWindow))
			return e
		}),
	"br": newCoding(
		func() decoder { return brotli.NewReader(nil) },
		func() encoder {
			return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: brotliQuality, LGWin: brotliWindowBits})
		}),
}

func newCoding(newDecoder func() decoder, newEncoder func() encoder) *coding {
	return &coding{sync.Pool{New: func() any { return newDecoder() }}, sync.Pool{New: func() any { return newEncoder() }}}
}
