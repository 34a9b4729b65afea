package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// roomCases measures a public waiting room. A crowd cannot take turns with other cases, so each figure is from one run.
func roomCases(s *session, o options) []*benchCase {
	s.measureLeavers()
	s.measureCrowd(o.waiters)
	return nil
}

func (s *session) result(work string, g goal, value float64) {
	s.target(work, g, func() estimate { return around(value, math.NaN()) })
}

// startRoom also returns the address at which the room has HTTPS.
func (s *session) startRoom(seats int) (service, string) {
	port := harness.FreePort(s)
	gate := fmt.Sprintf("arcs_gate shop %d {\nuser {arcs.visitor}\nthreshold 0\n}\nrespond %s\n", seats, appPage)
	global := "{\nskip_install_trust\nauto_https disable_redirects\nservers {\ntrusted_proxies static " + proxyAddress + "/32\n}\n}\n"
	return s.startCaddy(global + harness.Site(gate) + "https://localhost:" + port + " {\nbind 127.0.0.1\ntls internal\n" + gate + "}\n"), "127.0.0.1:" + port
}

// measureLeavers has nine in ten arrivals load the page once and leave, while the others stand in a queue.
func (s *session) measureLeavers() {
	const seats, stay, arrivalGap, settle, measured = 100, 4 * time.Second, time.Second / 300, 5 * time.Second, 12 * time.Second
	server, _ := s.startRoom(seats)
	defer server.caddy.Kill()
	direct := route{addr: server.addr}
	var inside, waiting atomic.Int32
	shop := func(visitor int, stay time.Duration) {
		var l line
		defer l.close()
		waiting.Add(1)
		at, err := l.ask(direct, visitor, "")
		for err == nil && !at.admitted {
			if at.farBack {
				time.Sleep(at.comeBack)
			}
			if at, err = l.ask(direct, visitor, "wait"); at.free {
				at, err = l.ask(direct, visitor, "")
			}
		}
		// An error shows as a seat that is not in use.
		if waiting.Add(-1); err == nil {
			inside.Add(1)
			time.Sleep(stay)
			inside.Add(-1)
			_, _ = l.ask(direct, visitor, "release")
		}
	}
	for n := range 3 * seats {
		go shop(n, stay*time.Duration(n%seats+seats/2)/seats)
	}
	harness.Eventually(s, "the room is full", func() bool { return inside.Load() == seats })
	var inUse series
	for n, start := 0, time.Now(); time.Since(start) < settle+measured; n++ {
		time.Sleep(time.Until(start.Add(time.Duration(n) * arrivalGap)))
		if visitor := 3*seats + n; n%10 == 0 {
			go shop(visitor, stay)
		} else {
			go func() {
				var l line
				defer l.close()
				_, _ = l.ask(direct, visitor, "")
			}()
		}
		if time.Since(start) > settle && waiting.Load() > 0 {
			inUse = append(inUse, float64(inside.Load())/seats)
		}
	}
	s.result("share of seats in use while nine in ten arrivals leave", atLeast(0.95), inUse.mean())
}

// holdersTimes has the holder of a room ask again and again, and returns the milliseconds that each
// request took, in order of length. The holder pauses, so that it adds little load of its own.
func (s *session) holdersTimes(room service, duration time.Duration) (took series) {
	const holder = 0
	var l line
	defer l.close()
	for start := time.Now(); time.Since(start) < duration; time.Sleep(5 * ms) {
		sent := time.Now()
		if at, err := l.ask(route{addr: room.addr}, holder, ""); !at.admitted {
			s.Fatalf("the holder was refused: %v", err)
		}
		took = append(took, time.Since(sent).Seconds()*1000)
	}
	slices.Sort(took)
	return took
}

// seatVisitors fills seats with the visitors numbered from first on.
func (s *session) seatVisitors(room service, first, count int) {
	var l line
	defer l.close()
	for visitor := first; visitor < first+count; visitor++ {
		if at, err := l.ask(route{addr: room.addr}, visitor, ""); !at.admitted {
			s.Fatalf("visitor %d got no seat: %v", visitor, err)
		}
	}
}

func percentile(sorted series, percent int) float64 { return sorted[len(sorted)*percent/100] }

func (s *session) measureCrowd(size int) {
	// A smaller room would be an easier case, since it asks those far back to return less often.
	const seats, measured = 500, 20 * time.Second
	server, httpsAddr := s.startRoom(seats)
	s.seatVisitors(server, size+2, seats-1)
	// The holder of a second room, which has no queue, meets the same busy cores as the first's.
	bystander, _ := s.startRoom(1)
	alone := percentile(s.holdersTimes(server, measured), 99)

	crowd := s.startGenerator(server.addr, size)
	for _, by := range []crowdOrder{{Addr: server.addr}, {Addr: httpsAddr, OverHTTPS: true}} {
		before := crowd.order(by)
		cpuBefore, _ := usage(server.pids)
		beside := make(chan series)
		go func() { beside <- s.holdersTimes(bystander, measured) }()
		took := s.holdersTimes(server, measured)
		cpu, _ := usage(server.pids)
		after := crowd.order(by)
		p99, asked, cores := percentile(took, 99), float64(after.Asked-before.Asked), (cpu-cpuBefore)/measured.Seconds()
		var newcomer line
		last, err := newcomer.ask(route{addr: server.addr, proxied: true}, size+1, "")
		newcomer.close()
		harness.Check(s, err)

		name, goals := fmt.Sprintf("%d waiters over HTTP: ", size), []goal{atLeast(0.99), atMost(1), atMost(1024), atMost(2)}
		if by.OverHTTPS {
			name, goals = fmt.Sprintf("%d waiters over HTTPS: ", size), make([]goal, len(goals))
		}
		s.result(name+"share who are there", goals[0], float64(last.position-1)/float64(size))
		s.result(name+"cores", goals[1], cores)
		s.result(name+"peak resident MiB", goals[2], peakResident(server.pids[0])/(1<<20))
		s.result(name+"a holder's p99 / before the crowd came", goals[3], p99/alone)
		s.result(name+"a holder's p99 / that of an empty room at the same time", goals[3], p99/percentile(<-beside, 99))
		s.result(name+"a holder's median in ms", noGoal, percentile(took, 50))
		s.result(name+"a holder's p99 in ms", noGoal, p99)
		s.result(name+"requests a second", noGoal, asked/measured.Seconds())
		s.result(name+"CPU µs for each", noGoal, (cpu-cpuBefore)/asked*1e6)
		s.result(name+"share that the generator sent late", noGoal, float64(after.Late-before.Late)/asked)
	}
}

// peakResident is in bytes, or NaN without Linux's /proc.
func peakResident(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return math.NaN()
	}
	kilobytes, _ := strconv.ParseFloat(string(found[1]), 64) // It is all digits.
	return kilobytes * 1024
}
