package whoami

import (
	"hash/crc32"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

// Some pages post or redirect all the time, so the doubts that those raise are rationed. Each runs up
// a debt of recheckAfter. A path that has raised one already is routine, and must leave the rest for others.
const (
	maxDebt        = 4 * recheckAfter
	maxRoutineDebt = 3 * recheckAfter / 2
	routinePaths   = 16
)

// doubt is about a name whose browser has sent something that could have been a sign-in.
type doubt struct {
	// open says that the app must be asked before the name is used again.
	open atomic.Bool

	// memory.mu guards these. The paths are hashed, since a link that signs someone in is a credential.
	paidAt time.Time
	paths  []uint32
}

// afford reports whether the ration allows a doubt, and then counts it.
func (d *doubt) afford(path string) bool {
	hash, debt := crc32.ChecksumIEEE([]byte(path)), max(time.Until(d.paidAt), 0)
	routine := slices.Contains(d.paths, hash)
	if debt >= maxDebt || routine && debt >= maxRoutineDebt {
		return false
	}
	if d.paidAt = time.Now().Add(debt + recheckAfter); !routine {
		d.paths = append(d.paths[max(len(d.paths)+1-routinePaths, 0):], hash)
	}
	return true
}

// doubt has the next request with these credentials wait for the app's answer, if allowed agrees.
// Unlike forget, it keeps the name for the case that the app cannot answer.
func (m *memory) doubt(credentials key, allowed func(*doubt) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if named := m.cache.get(credentials); named != nil && allowed(named.doubt) {
		named.doubt.open.Store(true)
		m.withdrawCalls(credentials)
	}
}

// withdrawCalls keeps the answers to questions that are under way from being remembered.
func (m *memory) withdrawCalls(credentials key) {
	maps.DeleteFunc(m.calls, func(_ key, call *call) bool { return call.credentials == credentials })
}
