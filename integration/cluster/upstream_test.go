//go:build ci && unix && !race

package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// upstream is the app behind the gates, and its record of who used which pool.
//
// A gate decides at some moment between a request's sending and its arrival, and
// a paused node can put any time between the two. So all that requests prove is
// that their user held the seat from the first one's arrival until the last one's
// sending. Those stays must never overlap by more than the capacity. A node may
// also pass an ex-holder until it hears of an End, so no user comes back after one.
type upstream struct {
	address string
	// clock orders the events of clients and upstream alike.
	clock atomic.Int64

	mu    sync.Mutex
	stays map[grant]stay
}

// grant has no fence if it was made by the API.
type grant struct {
	pool, user string
	fence      uint64
}

type stay struct {
	grant
	// asked is when the user first asked for any seat.
	asked, firstArrived, lastSent int64
}

func startUpstream(t *testing.T) *upstream {
	t.Helper()
	u := &upstream{stays: map[grant]stay{}}
	server := httptest.NewServer(u)
	t.Cleanup(server.Close)
	u.address = server.Listener.Addr().String()
	return u
}

func (u *upstream) directive() string {
	return "reverse_proxy " + u.address + " {\nheader_up Pool {arcs.resource}\nheader_up Fence {arcs.fence}\n}"
}

func (u *upstream) now() int64 { return u.clock.Add(1) }

// stamp dates a request that is about to be sent.
func (u *upstream) stamp(r h.Request, asked int64) h.Request {
	return r.With("Asked", fmt.Sprint(asked)).With("Sent", fmt.Sprint(u.now()))
}

// ServeHTTP answers with the request's fence.
func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fence, fenceErr := strconv.ParseUint(r.Header.Get("Fence"), 10, 64)
	asked, askedErr := strconv.ParseInt(r.Header.Get("Asked"), 10, 64)
	sent, sentErr := strconv.ParseInt(r.Header.Get("Sent"), 10, 64)
	if err := cmp.Or(fenceErr, askedErr, sentErr); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	u.serve(grant{r.Header.Get("Pool"), r.Header.Get(h.UserHeader), fence}, asked, sent)
	fmt.Fprint(w, fence)
}

func (u *upstream) serve(g grant, asked, sent int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	known := u.stays[g]
	u.stays[g] = stay{g, asked, cmp.Or(known.firstArrived, u.now()), max(known.lastSent, sent)}
}

// takeStays empties the record, and returns it in order of arrival.
func (u *upstream) takeStays() []stay {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer clear(u.stays)
	return slices.SortedFunc(maps.Values(u.stays), func(a, b stay) int { return cmp.Compare(a.firstArrived, b.firstArrived) })
}

func checkCapacity(stays []stay, capacityOf func(pool string) int) error {
	present := map[string][]stay{}
	for _, s := range stays {
		others := slices.DeleteFunc(present[s.pool], func(other stay) bool { return other.lastSent < s.firstArrived })
		if present[s.pool] = append(others, s); len(others) >= capacityOf(s.pool) {
			return fmt.Errorf("%w: %+v", errOverCapacity, present[s.pool])
		}
	}
	return nil
}

// checkFences requires each fence to be new, and above all that the upstream had
// seen when its user first asked. The floor is the highest of earlier records.
func checkFences(stays []stay, floor uint64) (highest uint64, err error) {
	stays = slices.DeleteFunc(slices.Clone(stays), func(s stay) bool { return s.fence == 0 })
	highestBefore, seen := []uint64{floor}, map[uint64]bool{}
	for i, s := range stays {
		earlier, _ := slices.BinarySearchFunc(stays[:i], s.asked, func(other stay, at int64) int { return cmp.Compare(other.firstArrived, at) })
		if seen[s.fence] || s.fence <= highestBefore[earlier] {
			return floor, fmt.Errorf("%w: %+v came after %d, or twice", errFence, s, highestBefore[earlier])
		}
		highestBefore, seen[s.fence] = append(highestBefore, max(highestBefore[i], s.fence)), true
	}
	return highestBefore[len(stays)], nil
}
