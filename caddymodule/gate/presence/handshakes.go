package presence

import "sync"

const (
	maxHandshakes  = 4096
	userHandshakes = 16
)

// Handshakes counts those of a gate's sockets that wait for a seat. The zero value is ready.
type Handshakes struct {
	mu        sync.Mutex
	total     int
	byUser    map[string]int
	byAddress map[uint64]int
}

// Hold reports whether one more handshake may wait. One address may be a whole office, or a client
// that invents visitors. So it has no fixed share, but always leaves as much room as it takes.
func (h *Handshakes) Hold(user string, address uint64) (release func(), ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byUser[user] >= userHandshakes || h.byAddress[address] >= maxHandshakes-h.total {
		return nil, false
	}
	if h.byUser == nil {
		h.byUser, h.byAddress = map[string]int{}, map[uint64]int{}
	}
	h.total++
	h.byUser[user]++
	h.byAddress[address]++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.total--
		countDown(h.byUser, user)
		countDown(h.byAddress, address)
	}, true
}

func countDown[K comparable](counts map[K]int, key K) {
	if counts[key]--; counts[key] == 0 {
		delete(counts, key)
	}
}
