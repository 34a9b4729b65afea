package traffic

// The parts of a frame's first two bytes (RFC 6455, section 5.2).
const (
	opcodeBits   = 0x0f
	opcodeBinary = 2 // continuation and text are 0 and 1
	maskedBit    = 0x80
	lengthBits   = 0x7f
	length16     = 126
	length64     = 127
	maskSize     = 4
)

// frameScanner follows WebSocket frames by their headers, however the stream is
// split. Judging whether they are valid is left to the app.
type frameScanner struct {
	// data is whether the current frame is a data frame.
	data bool
	// What is still to come of it, in order.
	lengthByte     bool
	extendedLength int
	mask           int
	payload        uint64
}

// scan takes the stream's next bytes and reports whether any belongs to a data frame.
func (s *frameScanner) scan(p []byte) (data bool) {
	for len(p) > 0 {
		n := 1
		switch {
		case s.lengthByte:
			s.readLengthByte(p[0])
		case s.extendedLength > 0:
			s.payload = s.payload<<8 | uint64(p[0])
			s.extendedLength--
		case s.mask > 0:
			n = min(s.mask, len(p))
			s.mask -= n
		case s.payload > 0:
			n = int(min(s.payload, uint64(len(p))))
			s.payload -= uint64(n)
		default:
			s.data, s.lengthByte = p[0]&opcodeBits <= opcodeBinary, true
		}
		data = data || s.data
		p = p[n:]
	}
	return data
}

func (s *frameScanner) readLengthByte(b byte) {
	s.lengthByte = false
	if b&maskedBit != 0 {
		s.mask = maskSize
	}
	switch length := b & lengthBits; length {
	case length16:
		s.extendedLength = 2
	case length64:
		s.extendedLength = 8
	default:
		s.payload = uint64(length)
	}
}
