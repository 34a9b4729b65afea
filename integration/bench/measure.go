package main

import (
	"bytes"
	"cmp"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A client makes one call after another, and checks each reply.
type client interface {
	// connect is called before each measurement, and close after it.
	connect(deadline time.Time) error
	call() error
	close()
}

// benchCase is one row of the report.
type benchCase struct {
	name    string
	clients []client
	// pids are the processes whose CPU time the calls cost.
	pids []int
	// callsEach is how many calls a request has, if more than one.
	callsEach int
	// baseline is the case that this one is compared with, if any.
	baseline *benchCase
	// refresh, if set, runs before each measurement.
	refresh func()
	samples []sample
}

// sample is one case in one round. Times are in microseconds.
type sample struct {
	rate, p50, p99, cpu float64
}

// stallLimit is how long a server may keep a client waiting.
const stallLimit = time.Minute

func measureAll(cases []*benchCase, o options) error {
	order := slices.Clone(cases)
	// Round 0 is a short warm-up, and is not kept.
	for round := range o.rounds + 1 {
		duration := o.duration / 4
		if round > 0 {
			duration = o.duration
			log.Printf("round %d of %d", round, o.rounds)
		}
		for _, c := range order {
			sample, err := c.measure(duration)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if round > 0 {
				c.samples = append(c.samples, sample)
			}
		}
		// No case always runs before its baseline.
		slices.Reverse(order)
	}
	return nil
}

func (c *benchCase) measure(duration time.Duration) (sample, error) {
	if c.refresh != nil {
		c.refresh()
	}
	for _, client := range c.clients {
		if err := client.connect(time.Now().Add(duration + stallLimit)); err != nil {
			return sample{}, err
		}
		defer client.close()
	}

	latencies := make([][]time.Duration, len(c.clients))
	cpuBefore, start := cpuSeconds(c.pids), time.Now()
	err := inParallel(len(c.clients), func(i int) (err error) {
		latencies[i], err = callFor(c.clients[i], duration)
		return err
	})
	elapsed, cpu := time.Since(start), cpuSeconds(c.pids)-cpuBefore
	if err != nil {
		return sample{}, err
	}

	all := slices.Concat(latencies...)
	slices.Sort(all)
	calls := float64(len(all) * max(c.callsEach, 1))
	percentile := func(p int) float64 { return all[len(all)*p/100].Seconds() * 1e6 }
	return sample{rate: calls / elapsed.Seconds(), p50: percentile(50), p99: percentile(99), cpu: cpu * 1e6 / calls}, nil
}

// callFor makes at least one call, and returns how long each took. What a client
// does to prepare a call is left out.
func callFor(c client, duration time.Duration) ([]time.Duration, error) {
	var latencies []time.Duration
	start := time.Now()
	for sent := time.Duration(0); sent < duration; {
		if p, ok := c.(interface{ prepare() }); ok {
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

// cpuSeconds adds up the processes' user and system time. Without Linux's
// /proc, or with no process, it gives NaN.
func cpuSeconds(pids []int) float64 {
	const ticksPerSecond, userField, systemField = 100, 11, 12
	if len(pids) == 0 {
		return math.NaN()
	}
	var ticks float64
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return math.NaN()
		}
		// Fields are counted from after the program's name, which may hold spaces.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		for _, field := range []int{userField, systemField} {
			n, err := strconv.ParseFloat(fields[field], 64)
			if err != nil {
				return math.NaN()
			}
			ticks += n
		}
	}
	return ticks / ticksPerSecond
}
