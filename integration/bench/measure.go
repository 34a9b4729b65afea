package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// A client makes one call after another, and checks each reply.
type client interface {
	call() error
}

// A connector is a client that keeps a connection from round to round.
type connector interface {
	connect() error
	close()
}

// A preparer is a client with untimed work to do before each call. It is the
// only client of its case.
type preparer interface {
	prepare()
}

// benchCase is one row of the report.
type benchCase struct {
	name    string
	clients []client
	// pids are all the processes that serve the calls, except the app behind a proxy.
	pids []int
	// caddy is the one to profile, if any.
	caddy *harness.Server
	// callsEach is how many calls a request has, if more than one.
	callsEach int
	// baseline is the case that this one is compared with, if any.
	baseline *benchCase
	// brief cases leave after a quarter of the rounds, since their ratios need no fine resolution.
	brief bool
	// refresh, if set, runs before each measurement.
	refresh func()
	// during, if set, runs beside the clients, who go on until it returns.
	during func(time.Duration)
	// timed, if set, takes the measurement instead of clients.
	timed func() sample

	samples   []sample
	latencies []time.Duration
}

// sample is one case in one round. Times are in seconds, and memory in bytes.
type sample struct {
	calls, elapsed, longest, cpu, resident, allocations float64
}

// against makes the first case the baseline of the others, and returns them all.
func against(baseline *benchCase, others ...*benchCase) []*benchCase {
	for _, c := range others {
		if c != nil {
			c.baseline = baseline
		}
	}
	return append([]*benchCase{baseline}, others...)
}

// action is a client that does one slow thing at a time, such as a restart.
type action struct{ before, timed func() }

func (a action) prepare() {
	if a.before != nil {
		a.before()
	}
}

func (a action) call() error {
	a.timed()
	return nil
}

func measureAll(s *session, cases []*benchCase, o options) {
	for _, c := range cases {
		for _, client := range c.clients {
			if client, ok := client.(connector); ok {
				harness.Check(s, client.connect())
				s.Cleanup(client.close)
			}
		}
		c.measure(s, o.duration) // A warm-up.
	}
	// In a fixed order, one case would always inherit the same one's background work.
	order := slices.Clone(cases)
	for round := range o.rounds {
		if round > o.rounds/4 {
			order = slices.DeleteFunc(order, func(c *benchCase) bool { return c.brief })
		}
		rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		for _, c := range order {
			sample, latencies := c.measure(s, o.duration)
			c.samples, c.latencies = append(c.samples, sample), append(c.latencies, latencies...)
		}
	}
}

func (c *benchCase) measure(s *session, duration time.Duration) (sample, []time.Duration) {
	defer time.AfterFunc(duration+harness.Patience, func() { s.Fatalf("%s: no reply", c.name) }).Stop()
	if c.refresh != nil {
		c.refresh()
	}
	if c.timed != nil {
		return c.timed(), nil
	}
	during := c.during
	if during == nil {
		during = time.Sleep
	}

	var stop atomic.Bool
	latencies := make([][]time.Duration, len(c.clients))
	cpuBefore, _ := usage(c.pids)
	start := time.Now()
	go func() {
		during(duration)
		stop.Store(true)
	}()
	err := inParallel(len(c.clients), func(i int) (err error) {
		latencies[i], err = callUntil(c.clients[i], &stop)
		return err
	})
	elapsed := time.Since(start)
	cpu, resident := usage(c.pids)
	if err != nil {
		s.Fatalf("%s: %v", c.name, err)
	}

	all := slices.Concat(latencies...)
	if _, ok := c.clients[0].(preparer); ok {
		// The CPU time would include the preparing.
		elapsed, cpu = sum(all), math.NaN()
	}
	return sample{
		calls: float64(len(all) * max(c.callsEach, 1)), elapsed: elapsed.Seconds(), longest: slices.Max(all).Seconds(),
		cpu: cpu - cpuBefore, resident: resident,
	}, all
}

// callUntil makes at least one call, and returns how long each took.
func callUntil(c client, stop *atomic.Bool) (latencies []time.Duration, err error) {
	p, prepares := c.(preparer)
	start := time.Now()
	for sent := time.Duration(0); len(latencies) == 0 || !stop.Load(); {
		if prepares {
			p.prepare()
			sent = time.Since(start)
		}
		if err := c.call(); err != nil {
			return nil, err
		}
		answered := time.Since(start)
		latencies = append(latencies, answered-sent)
		sent = answered
	}
	return latencies, nil
}

// inParallel runs n jobs at once, and returns the first one's error.
func inParallel(n int, job func(i int) error) error {
	faults := make([]error, n)
	var jobs sync.WaitGroup
	for i := range n {
		jobs.Go(func() { faults[i] = job(i) })
	}
	jobs.Wait()
	return cmp.Or(faults...)
}

// usage adds up the processes' CPU seconds and resident bytes. Without Linux's
// /proc, or with no process, it gives NaN.
func usage(pids []int) (cpu, resident float64) {
	const ticksPerSecond, userField, systemField, pagesField = 100, 11, 12, 21
	if len(pids) == 0 {
		return math.NaN(), math.NaN()
	}
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return math.NaN(), math.NaN()
		}
		// Fields are counted from after the program's name, which may hold spaces.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		field := func(i int) float64 {
			n, _ := strconv.ParseFloat(fields[i], 64) // The kernel writes only digits here.
			return n
		}
		cpu += (field(userField) + field(systemField)) / ticksPerSecond
		resident += field(pagesField) * float64(os.Getpagesize())
	}
	return cpu, resident
}
