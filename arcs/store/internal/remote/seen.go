package remote

import "sync"

// headBytes is how much of a batch tells it from another. An engine's batches
// begin with their checksum.
const headBytes = 16

// seen remembers how the latest batches that went through a handle begin. After a
// restore or a failover, other nodes write new batches at the indexes that were
// lost. An index alone then no longer says which batch the handle's user knows.
type seen struct {
	mu     sync.Mutex
	recent [256]head
}

// head is the beginning of a batch, and is always shorter than the batch.
type head struct {
	index uint64
	size  int
	bytes [headBytes]byte
}

func (s *seen) note(index uint64, batch []byte) {
	if len(batch) == 0 {
		return
	}
	h := head{index: index}
	h.size = copy(h.bytes[:], batch[:len(batch)-1])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent[index%uint64(len(s.recent))] = h
}

// headOf returns nothing for a batch that is not remembered, which any batch begins with.
func (s *seen) headOf(index uint64) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.recent[index%uint64(len(s.recent))]; h.index == index {
		return h.bytes[:h.size]
	}
	return nil
}

func (s *seen) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.recent[:])
}
