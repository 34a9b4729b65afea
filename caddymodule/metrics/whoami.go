package metrics

import "github.com/prometheus/client_golang/prometheus"

// whoamiErrors belongs to the process, since a gate asks the app whatever the state of its store.
var whoamiErrors = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: prefix + "whoami_errors_total", Help: "Questions to whoami that failed, or whose reply had no name.",
}, []string{"application", "cause"})

// WhoamiErrors returns the function that counts an application's errors of whoami.
func WhoamiErrors(application string) func(unnamed bool) {
	failures, unnamedReplies := whoamiErrors.WithLabelValues(application, "failed"), whoamiErrors.WithLabelValues(application, "unnamed")
	return func(unnamed bool) {
		if unnamed {
			unnamedReplies.Inc()
		} else {
			failures.Inc()
		}
	}
}
