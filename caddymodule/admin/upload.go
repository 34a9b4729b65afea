package admin

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/dustin/go-humanize"
)

const (
	// longestStall is how long an upload may pause.
	longestStall = time.Minute

	// An import is measured against Go's memory limit, which Caddy takes from its
	// container or machine. The leases may fill this much of it, which leaves room
	// to collect garbage and to serve.
	leasesPercentOfMemory = 80
	// An export is smaller than its leases are in memory, unless long names are
	// repeated. So this limit is met only by a file that is mostly padding.
	fileTimesMemory = 4
)

// upload is an export that is being received. It is copied to a file as it is read,
// so that an import needs no more memory than the leases do afterwards.
type upload struct {
	body    io.Reader
	control *http.ResponseController
	copy    *os.File
	size    int64
	// refusal is why reading was given up, if that is no fault of the export.
	refusal error
}

// newUpload keeps the copy in Caddy's data directory, since a container's
// temporary directory is often read-only, or is itself in memory.
func newUpload(w http.ResponseWriter, body io.Reader) (*upload, error) {
	u, directory := &upload{body: body, control: http.NewResponseController(w)}, caddy.AppDataDir()
	err := os.MkdirAll(directory, 0o700)
	if err == nil {
		u.copy, err = os.CreateTemp(directory, ".arcs-import-*")
	}
	if err != nil {
		return nil, cannotCopy(err)
	}
	// With no name, the file cannot outlast a crash. Windows refuses until it is closed.
	_ = os.Remove(u.copy.Name())
	return u, nil
}

func cannotCopy(err error) error {
	return fmt.Errorf("an import needs room for its file in Caddy's data directory: %w", err)
}

func (u *upload) Read(p []byte) (int, error) {
	// The admin endpoint would otherwise give the whole request ten seconds.
	if err := u.control.SetReadDeadline(time.Now().Add(longestStall)); err != nil {
		return 0, err
	}
	n, err := u.body.Read(p)
	if u.refusal == nil {
		u.refusal = u.keep(p[:n])
	}
	if u.refusal != nil {
		return 0, u.refusal
	}
	return n, err
}

func (u *upload) keep(data []byte) error {
	u.size += int64(len(data))
	limit := uint64(debug.SetMemoryLimit(-1))
	switch {
	case uint64(u.size)/fileTimesMemory > limit:
		return tooLarge(fmt.Sprintf("the file is over %d times", fileTimesMemory), limit)
	case heapIsOver(limit / 100 * leasesPercentOfMemory):
		return tooLarge(fmt.Sprintf("its leases would take over %d%% of", leasesPercentOfMemory), limit)
	}
	if _, err := u.copy.Write(data); err != nil {
		return cannotCopy(err)
	}
	return nil
}

func tooLarge(how string, limit uint64) error {
	return failf(http.StatusConflict, "the export is too large for this Caddy: %s its memory limit of %s; give it more memory, or raise GOMEMLIMIT if that is set",
		how, humanize.IBytes(limit))
}

// heapIsOver collects garbage before it says yes, since the figure is as old as the last collection.
func heapIsOver(bytes uint64) bool {
	if liveHeap() <= bytes {
		return false
	}
	runtime.GC()
	return liveHeap() > bytes
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func (u *upload) ReadAt(p []byte, offset int64) (int, error) { return u.copy.ReadAt(p, offset) }

func (u *upload) discard() {
	_ = u.copy.Close() // Nothing in it is needed any more.
	_ = os.Remove(u.copy.Name())
}
