package nodetest

import (
	"bytes"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/backup"
	"github.com/caddy-arcs/caddy-arcs/arcs/usage"
)

// Export returns the export of one application, or of all.
func (r *Rig) Export(application string) []byte {
	r.Helper()
	var file bytes.Buffer
	if err := r.Node.Export(&file, application); err != nil {
		r.Fatal(err)
	}
	return file.Bytes()
}

// Read checks an export.
func (r *Rig) Read(file []byte, application string) *backup.Backup {
	r.Helper()
	export, err := backup.Read(bytes.NewReader(file), application)
	if err != nil {
		r.Fatal(err)
	}
	return export
}

// Restore imports an export.
func (r *Rig) Restore(file []byte) {
	r.Helper()
	if err := r.Import(r.Read(file, "").Steps()); err != nil {
		r.Fatal(err)
	}
}

// History leaves out the time full, which runs on.
func (r *Rig) History(step time.Duration) (reports []usage.Report) {
	r.Inspect(App, func(v arcs.View) { reports = slices.Collect(v.Usage("", step)) })
	for _, report := range reports {
		for i := range report.Rows {
			report.Rows[i].Full = 0
		}
	}
	return reports
}
