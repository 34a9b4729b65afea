package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	// shortestJudged lets the journal and the application fill up first.
	shortestJudged = 3 * time.Minute
	mebibyte       = 1 << 20
)

// gauge is something that must level off.
type gauge struct {
	name string
	// metric is empty for the size of the store.
	metric string
	unit   float64
	// slack is how many units it may rise by chance.
	slack float64
}

var gauges = [...]gauge{
	{"goroutines", "go_goroutines", 1, 20},
	{"heap MiB", "go_memstats_heap_alloc_bytes", mebibyte, 2},
	{"RSS MiB", "process_resident_memory_bytes", mebibyte, 12},
	{"open files", "process_open_fds", 1, 15},
	{"store MiB", "", mebibyte, 3},
}

type sample struct {
	at     time.Duration
	values [len(gauges)]float64
	// cpuSeconds is what the process has used so far.
	cpuSeconds float64
}

func takeSample(t *testing.T, server *h.Server, at time.Duration) sample {
	collectGarbage(t, server)
	metrics := server.Expect(http.StatusOK, h.Request{Path: "/metrics"}).Body
	read := func(name string) float64 {
		_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			t.Fatalf("the metrics lack %s", name)
		}
		return value
	}
	s := sample{at: at, cpuSeconds: read("process_cpu_seconds_total")}
	for i, g := range gauges {
		if g.metric == "" {
			s.values[i] = storeBytes(t, server) / g.unit
		} else {
			s.values[i] = read(g.metric) / g.unit
		}
	}
	return s
}

// collectGarbage leaves only what is live in the heap.
func collectGarbage(t *testing.T, server *h.Server) {
	for _, setting := range server.Env {
		if admin, found := strings.CutPrefix(setting, "CADDY_ADMIN="); found {
			response, err := http.Get("http://" + admin + "/debug/pprof/heap?gc=1")
			h.Check(t, err)
			response.Body.Close()
		}
	}
}

func storeBytes(t *testing.T, server *h.Server) (bytes float64) {
	entries, err := os.ReadDir(server.StoreDir())
	h.Check(t, err)
	for _, entry := range entries {
		// A file may have just been trimmed.
		if info, err := entry.Info(); err == nil {
			bytes += float64(info.Size())
		}
	}
	return bytes
}

func printHeading() {
	fmt.Printf("%8s", "time")
	for _, g := range gauges {
		fmt.Printf("%12s", g.name)
	}
	fmt.Printf("%12s\n", "CPU s")
}

func (s sample) print() {
	fmt.Printf("%8v", s.at.Round(time.Second))
	for _, value := range s.values {
		fmt.Printf("%12.1f", value)
	}
	fmt.Printf("%12.1f\n", s.cpuSeconds)
}

// judgeGrowth compares the medians of the last two thirds of one process's life.
// The first is its warm-up.
func judgeGrowth(out io.Writer, samples []sample) (faults []string) {
	third := len(samples) / 3
	if third < 3 {
		return []string{fmt.Sprintf("%d samples between crashes are too few to judge growth", len(samples))}
	}
	fmt.Fprintf(out, "\nFrom %v to %v, the middle and the last third:\n", samples[0].at.Round(time.Second), samples[len(samples)-1].at.Round(time.Second))
	for i, g := range gauges {
		before, after := median(samples[third:2*third], i), median(samples[2*third:], i)
		fmt.Fprintf(out, "%-12s%8.1f%8.1f\n", g.name, before, after)
		if after > before+g.slack {
			faults = append(faults, fmt.Sprintf("%s does not level off: it rose from %.1f to %.1f", g.name, before, after))
		}
	}
	return faults
}

func median(samples []sample, gauge int) float64 {
	var values []float64
	for _, s := range samples {
		values = append(values, s.values[gauge])
	}
	slices.Sort(values)
	return values[len(values)/2]
}
