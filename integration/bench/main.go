// Command bench measures the built binary against bare Caddy. Figures compare
// only within one run, so every case runs once in each round, and each ratio is
// taken between measurements of the same round.
package main

import (
	"flag"
	"log"
	"os"
	"regexp"
	"time"
)

// options are the command's flags.
type options struct {
	duration time.Duration
	rounds   int
	users    int
	holders  int
}

// A suite starts its servers, checks that they enforce their limits, and
// returns what to measure.
type suite struct {
	name    string
	prepare func(*session, options) []*benchCase
}

var suites = []suite{
	{"gate", gateCases},
	{"socket", socketCases},
	{"refusal", refusalCases},
	{"api", apiCases},
	{"extensions", extensionCases},
	{"growth", growthCases},
	{"dashboard", dashboardCases},
	{"cluster", clusterCases},
}

func main() {
	log.SetFlags(0)
	var o options
	flag.DurationVar(&o.duration, "duration", 2*time.Second, "how long each case runs in a round")
	flag.IntVar(&o.rounds, "rounds", 5, "how often each case runs")
	flag.IntVar(&o.users, "users", 10_000, "users at the gate")
	flag.IntVar(&o.holders, "holders", 200_000, "holders of the large resource; half as many wait in the queue, up to 100,000")
	pattern := flag.String("run", "", "run only the suites (gate, socket, refusal, api, extensions, growth, dashboard, cluster) that match this `regexp`")
	flag.Parse()

	selected, err := regexp.Compile(*pattern)
	if err != nil {
		log.Fatalf("-run: %v", err)
	}
	if o.duration <= 0 || o.rounds < 1 || o.users < gateClients || o.holders < apiClients {
		log.Fatalf("-duration and -rounds must be positive, -users at least %d and -holders at least %d", gateClients, apiClients)
	}

	s := newSession()
	var cases []*benchCase
	for _, suite := range suites {
		if selected.MatchString(suite.name) {
			log.Printf("preparing %s", suite.name)
			cases = append(cases, suite.prepare(s, o)...)
		}
	}
	if len(cases) == 0 {
		s.Fatalf("-run: no suite matches %q", *pattern)
	}
	if err := measureAll(cases, o); err != nil {
		s.Fatalf("%v", err)
	}
	report(os.Stdout, cases, o)
	s.exit()
}
