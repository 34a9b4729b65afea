package main

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// clientCases compares our Go client with etcd's and Valkey's own, and with plain HTTP calls.
func clientCases(s *session, o options) []*benchCase {
	file, etcd, store := s.startAPI("", ""), s.startEtcd(), s.startEtcd()
	shared := s.startAPI("store etcd "+store.url(), "")
	ours := file.workers(o, "our client", "arcs", apiClients)
	oursOnEtcd := shared.with(store.pids...).workers(o, "our client on the etcd store", "arcs", apiClients)
	single := file.workers(o, "single HTTP calls", "http", apiClients)
	etcds := etcd.workers(o, "etcd's client", "etcd", apiClients)
	var valkeys *benchCase
	if valkey := s.startValkey(); valkey != nil {
		valkeys = valkey.workers(o, "Valkey's client", "valkey", apiClients)
	}
	alone, singleAlone := file.workers(o, "our client", "arcs", 1), file.workers(o, "single HTTP calls", "http", 1)

	s.rateTarget("the Go client / etcd's", atLeast(4), ours, etcds)
	s.rateTarget("the Go client on etcd / etcd's", atLeast(2), oursOnEtcd, etcds)
	s.rateTarget("the Go client / Valkey's", atLeast(2), ours, valkeys)
	s.rateTarget("the Go client / single HTTP calls", noGoal, ours, single)
	s.rateTarget("one worker, the Go client / single HTTP calls", atLeast(1), alone, singleAlone)
	return slices.Concat(against(etcds, valkeys, single, oursOnEtcd, ours), against(singleAlone, alone))
}

// workers starts the program that has the clients. Its CPU time counts with the service's.
func (v service) workers(o options, name, client string, count int) *benchCase {
	s := v.session
	cmd := harness.Command(s, s.built("workers"), "-client", client, "-address", v.addr, "-pool", newPool(),
		"-workers", strconv.Itoa(count), "-take", scriptID(takeScript), "-release", scriptID(releaseScript))
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	harness.Check(s, err)
	pipe, err := cmd.StdoutPipe()
	harness.Check(s, err)
	harness.Check(s, cmd.Start())
	s.Cleanup(func() {
		input.Close()
		_ = cmd.Wait() // A failure has already shown as a missing line.
	})

	c, output := v.with(cmd.Process.Pid).newCase(fmt.Sprintf("%s, %d at once", name, count)), bufio.NewReader(pipe)
	c.timed = func() sample {
		measured := sample{longest: math.NaN()}
		cpuBefore, _ := usage(c.pids)
		fmt.Fprintln(input, o.duration)
		_, err := fmt.Fscanln(output, &measured.calls, &measured.elapsed)
		harness.Check(s, err)
		measured.cpu, measured.resident = usage(c.pids)
		measured.cpu -= cpuBefore
		return measured
	}
	return c
}
