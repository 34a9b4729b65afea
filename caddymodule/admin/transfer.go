package admin

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
	"github.com/caddy-arcs/caddy-arcs/protocol/pace"
)

// ProgressHeader in an import request asks for 102 replies while it runs.
// Once the file has been checked, they have it too, with the percentage stored.
const ProgressHeader = "Arcs-Progress"

const (
	progressInterval = 250 * time.Millisecond
	// maxTransfers is low because each may keep a copy of the whole state.
	maxTransfers = 2
)

var transfers = pace.NewAllowance(maxTransfers)

func inTurn(transfer func(http.ResponseWriter, *request) error) func(http.ResponseWriter, *request) error {
	return func(w http.ResponseWriter, r *request) error {
		if !transfers.Take(r.Context(), 1) {
			return failf(http.StatusServiceUnavailable, "%d exports or imports are under way, which is the limit: try again when one has ended", maxTransfers)
		}
		defer transfers.Give(1)
		return transfer(w, r)
	}
}

// Imported is the reply of the import route.
type Imported struct {
	Applications []ImportedApplication `json:"applications"`
}

// ImportedApplication is the size of one application of an export.
type ImportedApplication struct {
	ID string `json:"id"`
	// Declared is false if the config lacks it, so that nothing can reach its leases.
	Declared bool `json:"declared"`
	Users    int  `json:"users"`
	Bindings int  `json:"bindings"`
	Waiting  int  `json:"waiting"`
	// As in a status, these are left out if there are none.
	JobCount   int `json:"job_count,omitempty"`
	SavedCount int `json:"saved_count,omitempty"`
}

func serveExport(w http.ResponseWriter, r *request) error {
	id := r.query.Get("application")
	if id != "" {
		desk, err := manage.Open(r.Context(), r.app, id)
		if err != nil {
			return err
		}
		id = desk.ID()
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	body := &begunWriter{Writer: w}
	err := r.leases.Export(body, id)
	r.log.Info("export", zap.String("application", id), zap.Error(err))
	if err != nil && body.begun {
		panic(http.ErrAbortHandler) // Only a broken reply can tell the client now.
	}
	return err
}

type begunWriter struct {
	io.Writer
	begun bool
}

func (w *begunWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(p)
}

func serveImport(w http.ResponseWriter, r *request) error {
	export, err := importBody(w, r)
	if err != nil {
		r.log.Info("import", zap.Error(err))
		return unsettled(err)
	}
	ids := slices.Sorted(maps.Keys(export.Applications))
	r.log.Info("import", zap.Strings("applications", ids))
	imported := Imported{Applications: []ImportedApplication{}}
	for _, id := range ids {
		_, err := r.app.Application(id)
		size := export.Applications[id]
		imported.Applications = append(imported.Applications, ImportedApplication{id, err == nil, size.Users, size.Bindings, size.Waiting, size.Jobs, size.Saved})
	}
	return reply(w, imported)
}

func importBody(w http.ResponseWriter, r *request) (*backup.Backup, error) {
	if err := r.leases.CheckImport(); err != nil {
		return nil, err
	}
	file, err := newUpload(w, r.Body)
	if err != nil {
		return nil, err
	}
	defer file.discard()
	var checked atomic.Pointer[backup.Backup]
	// The server's own 100 Continue must not meet a 102.
	if r.Header.Get(ProgressHeader) != "" && r.Header.Get("Expect") == "" {
		stop := reportProgress(w, &checked)
		defer stop()
	}
	export, err := backup.Read(file, strings.ToLower(r.query.Get("application")))
	if err != nil {
		return nil, cmp.Or(file.refusal, err)
	}
	checked.Store(export)
	return export, r.leases.Import(export.Steps())
}

// reportProgress lets a client tell a long import from a silent server.
func reportProgress(w http.ResponseWriter, checked *atomic.Pointer[backup.Backup]) (stop func()) {
	var reporting sync.WaitGroup
	done := make(chan struct{})
	reporting.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(progressInterval):
			}
			if export := checked.Load(); export != nil {
				w.Header().Set(ProgressHeader, strconv.Itoa(export.Percent()))
			}
			w.WriteHeader(http.StatusProcessing)
		}
	})
	return func() {
		close(done)
		reporting.Wait()
		w.Header().Del(ProgressHeader)
	}
}
