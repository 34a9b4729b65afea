package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"sync"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	reloadInterval = 3 * time.Second
	// maxUsers is low so that abandoned sessions and seats reach their limit early.
	maxUsers = 500
)

// crashesAt has shares of the run. Two long stretches remain, in which a leak can show.
var crashesAt = []float64{0.04, 0.08, 0.54}

func soak(t *testing.T, duration time.Duration) {
	app := http.NewServeMux()
	backend := httptest.NewServer(app)
	t.Cleanup(backend.Close)
	r := &run{t: t, app: app, appURL: backend.URL}
	loads := allLoads(r)
	r.server = h.Start(t, caddyfile(loads, 0))

	interruptible, stopListening := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stopListening()
	ctx, stop := context.WithCancel(interruptible)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer r.server.Kill()
	defer stop()
	for _, l := range loads {
		l.start(ctx, r, &workers)
	}

	stretches := r.disturb(ctx, loads, duration)
	// A short run on a slow machine may not have met everything yet.
	for deadline := time.Now().Add(h.Patience); !t.Failed() && ctx.Err() == nil && time.Now().Before(deadline) && len(unmet(loads)) > 0; {
		time.Sleep(100 * time.Millisecond)
	}
	stop()
	r.server.Stop() // It must end the long polls.
	workers.Wait()

	printOutcomes(loads)
	for _, outcome := range unmet(loads) {
		t.Errorf("%s never happened", outcome)
	}
	for _, entry := range r.server.Log(`"level":"error"`, `"logger":"arcs`) {
		t.Errorf("the log has %s", entry.Line)
	}
	if duration < shortestJudged {
		fmt.Println("\nThe run is too short to judge growth.")
		return
	}
	for _, stretch := range stretches[len(stretches)-2:] {
		for _, fault := range judgeGrowth(os.Stdout, stretch) {
			t.Error(fault)
		}
	}
}

// disturb reloads, crashes and samples the server. It returns the samples of each process.
func (r *run) disturb(ctx context.Context, loads []*load, duration time.Duration) [][]sample {
	stretches, began := make([][]sample, len(crashesAt)+1), time.Now()
	printHeading()
	reloads, crashes := 0, 0
	for ctx.Err() == nil && !r.t.Failed() && (time.Since(began) < duration || crashes < len(crashesAt)) {
		if crashes < len(crashesAt) && time.Since(began).Seconds() >= crashesAt[crashes]*duration.Seconds() {
			fmt.Println("kill -9")
			r.server.Kill()
			r.server.Start()
			crashes++
		}
		time.Sleep(min(reloadInterval, duration/10))
		s := takeSample(r.t, r.server, time.Since(began))
		if len(stretches[crashes])%5 == 0 {
			s.print()
		}
		stretches[crashes] = append(stretches[crashes], s)

		if reloads++; reloads%5 != 0 {
			h.Check(r.t, r.server.Reload(caddyfile(loads, reloads)))
		} else if r.server.Reload(caddyfile(loads, reloads)+r.takenPort()) == nil {
			r.t.Error("a config that cannot start was loaded")
		}
	}
	fmt.Printf("\n%d reloads, a fifth of them meant to fail, and %d crashes in %v\n", reloads, crashes, time.Since(began).Round(time.Second))
	return stretches
}

// takenPort is a site that fails a reload as late as can be.
func (r *run) takenPort() string { return r.appURL + " {\nbind 127.0.0.1\n}\n" }

func caddyfile(loads []*load, version int) string {
	application := fmt.Sprintln("max_users", maxUsers)
	site := fmt.Sprintf("header Config %d\nhandle /default* {\narcs_api\n}\nhandle /metrics {\nmetrics\n}\n", version)
	for _, l := range loads {
		application += l.application + "\n"
		site += l.site + "\n"
	}
	return h.Global("application default {\n"+application+"}") + h.Site(site)
}
