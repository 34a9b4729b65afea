package inject

import (
	"net/http"
	"slices"
)

// amendLate is for the policies that Caddy's deferred header directives set as the reply leaves.
func (w *Writer) amendLate(header http.Header) {
	for _, name := range []string{policyHeader, trialPolicyHeader} {
		need := w.permit
		need.written = true
		if amended, ok := need.amend(header[name], &w.script); ok && !slices.Equal(amended, header[name]) {
			header[name] = amended
		}
	}
}
