// Command bench measures caddy-arcs beside bare Caddy and its peers, and holds
// the results to their targets. docs/contributing/measuring.md describes the method.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// options are the command's flags.
type options struct {
	duration time.Duration
	rounds   int
	users    int
	holders  int
	waiters  int
	cases    *regexp.Regexp
	profiles string
}

// crowd is the size of the largest states.
func (o options) crowd() int { return 5 * o.holders }

// A suite starts its servers, checks that they enforce their limits, and returns
// what to measure. In each round every case runs once, for the duration.
type suite struct {
	group, name string
	prepare     func(*session, options) []*benchCase
	rounds      int
	duration    time.Duration
}

const ms = time.Millisecond

var suites = []suite{
	{"targets", "gate", gateCases, 200, 100 * ms},
	{"targets", "cluster", clusterCases, 200, 100 * ms},
	{"targets", "handler", handlerCases, 40, ms},
	{"targets", "refusal", refusalCases, 60, 100 * ms},
	{"targets", "room", roomCases, 1, ms},
	{"targets", "leases", leaseCases, 20, 200 * ms},
	{"targets", "clients", clientCases, 30, 300 * ms},
	{"targets", "jobs", jobCases, 20, 200 * ms},
	{"targets", "growth", growthCases, 10, 250 * ms},
	{"targets", "delays", delayCases, 3, time.Second},
	{"targets", "gitea", giteaCases, 13, 5 * time.Second},
	{"targets", "restart", restartCases, 5, ms},
	{"targets", "presence", presenceCases, 60, 100 * ms},
	{"targets", "people", peopleCases, 40, 20 * ms},
	{"browser", "chromium", pageLoadCases, 150, ms},

	{"survey", "methods", methodCases, 8, 75 * ms},
	{"survey", "shapes", shapeCases, 10, 150 * ms},
	{"survey", "options", optionCases, 20, 100 * ms},
	{"survey", "pages", pageCases, 15, 50 * ms},
	{"survey", "socket", socketCases, 20, 100 * ms},
	{"survey", "extensions", extensionCases, 8, 200 * ms},
	{"survey", "dashboard", dashboardCases, 5, 300 * ms},
	{"survey", "operations", operationCases, 3, ms},
	{"survey", "stores", storeCases, 10, 200 * ms},
}

func main() {
	log.SetFlags(0)
	o := options{cases: regexp.MustCompile("")}
	selected := regexp.MustCompile("targets")
	var names []string
	for _, suite := range suites {
		names = append(names, suite.name)
	}
	flag.TextVar(selected, "run", selected, fmt.Sprintf("run the groups (targets, survey) or suites %v that match this `regexp`", names))
	flag.TextVar(o.cases, "cases", o.cases, "run only the cases that match this `regexp`, and their baselines")
	flag.DurationVar(&o.duration, "duration", 0, "how long each case runs in a round, instead of the suite's own choice")
	flag.IntVar(&o.rounds, "rounds", 0, "how often each case runs, instead of the suite's own choice")
	flag.IntVar(&o.users, "users", 10_000, "users at the gate")
	flag.IntVar(&o.holders, "holders", 200_000, "holders in a large state; half as many wait in a queue, and the largest states have five times as many")
	flag.IntVar(&o.waiters, "waiters", 50_000, "the crowd of the room suite; its targets are for 1000000, which takes about seven minutes")
	flag.StringVar(&o.profiles, "profiles", "", "run each of Caddy's cases once more, and write its CPU profile to this `directory`")
	build := flag.Bool("build", true, "bring the programs in bin/bench up to date first")
	isGenerator := flag.Bool(generatorFlag, false, "be the crowd of the room suite, which starts this by itself")
	if flag.Parse(); *isGenerator {
		generateCrowd()
		return
	}

	if o.duration < 0 || o.rounds < 0 || o.users < gateClients || o.holders <= fewHolders || o.crowd() >= anyNumber {
		log.Fatalf("-duration and -rounds cannot be negative, -users must be at least %d, and -holders from %d to %d", gateClients, fewHolders+1, anyNumber/5)
	}
	suites = slices.DeleteFunc(suites, func(s suite) bool { return !selected.MatchString(s.group) && !selected.MatchString(s.name) })
	if len(suites) == 0 {
		log.Fatalf("-run: no suite matches %q", selected)
	}

	s := newSession()
	fmt.Printf("%s/%s, %d cores shared with the load generator, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	s.findPrograms(*build)
	var verdicts []verdict
	for _, suite := range suites {
		verdicts = append(verdicts, suite.run(s, o)...)
	}
	reportVerdicts(os.Stdout, verdicts)
	s.exit()
}

// run ends by stopping the suite's servers, so that they cannot disturb the next.
func (suite suite) run(s *session, o options) (verdicts []verdict) {
	defer s.cleanUp()
	start := time.Now()
	log.Printf("running %s", suite.name)
	o.rounds, o.duration = cmp.Or(o.rounds, suite.rounds), cmp.Or(o.duration, suite.duration)
	s.targets = nil
	cases := choose(suite.prepare(s, o), o.cases)
	measureAll(s, cases, o)
	fmt.Printf("\n%s: %d rounds of %v, %.0f s in all\n", suite.name, o.rounds, o.duration, time.Since(start).Seconds())
	reportCases(os.Stdout, cases)
	for _, t := range s.targets {
		verdicts = append(verdicts, verdict{t.work, t.goal, t.measure()})
	}
	for _, c := range cases {
		if o.profiles != "" && c.caddy != nil && o.cases.MatchString(c.name) {
			harness.Check(s, c.profile(s, o.profiles, suite.name))
		}
	}
	return verdicts
}

// choose also leaves out the cases of missing peers, which are nil.
func choose(cases []*benchCase, names *regexp.Regexp) []*benchCase {
	wanted := map[*benchCase]bool{}
	for _, c := range cases {
		if c != nil && names.MatchString(c.name) {
			wanted[c], wanted[c.baseline] = true, true
		}
	}
	return slices.DeleteFunc(cases, func(c *benchCase) bool { return c == nil || !wanted[c] })
}
