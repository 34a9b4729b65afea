package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestFullGateRefuses(t *testing.T) {
	t.Parallel()
	var served atomic.Int32
	server, api := h.StartSite(t, h.RefusingGate("seats 2")+h.ProxyTo(t, func(_ http.ResponseWriter, r *http.Request) {
		served.Add(1)
		for name := range r.Header {
			if strings.Contains(name, "Arcs") {
				t.Errorf("the gate sent the app the header %s", name)
			}
		}
	}))
	for _, user := range []string{"alice", "bob", "alice"} {
		server.Expect(h.Admitted, h.Visit(user, "/"))
	}

	refusal := server.Expect(h.Full, h.Visit("carol", "/"))
	if refusal.Header.Get("Retry-After") == "" || refusal.Header.Get("Cache-Control") != "no-store" {
		t.Errorf("a refusal has the headers %v", refusal.Header)
	}
	if strings.Contains(refusal.Body, "alice") {
		t.Errorf("the refusal names a holder: %v", refusal)
	}
	if got := served.Load(); got != 3 {
		t.Errorf("the app served %d requests, want 3", got)
	}
	h.ExpectRows(t, api.Info(), "alice|600", "bob|600", "alice|seats|2|", "bob|seats|2|")
}

func TestGateOptions(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Global("application MyApp")+h.Site("arcs_api /MyApp\narcs_api /default\n"+
		h.RefusingGate("/app/* seats 1", "application MyApp", "threshold 90s", "status 503", "anonymous pass")+
		h.RefusingGate("/open/* lobby unlimited", "threshold 0", "anonymous refuse")+
		h.RefusingGate("/shut/* vault 0")+
		"respond ok"))

	server.Expect(h.Admitted, h.Visit("alice", "/app/"))
	server.Expect(http.StatusServiceUnavailable, h.Visit("bob", "/app/"))
	server.Expect(h.Admitted, h.Request{Path: "/app/"})
	h.ExpectRows(t, server.API("/MyApp").Info(), "alice|90", "alice|seats|1|")

	server.Expect(h.Admitted, h.Visit("carol", "/ungated"))
	server.Expect(h.Full, h.Visit("carol", "/shut/"))
	server.Expect(http.StatusForbidden, h.Request{Path: "/open/"})
	h.ExpectRows(t, server.API("/default").Info())

	server.Expect(h.Admitted, h.Visit("alice", "/open/"))
	server.Expect(h.Admitted, h.Visit("bob", "/open/"))
	h.ExpectHolders(t, server.API("/default").Info(), "lobby", "alice", "bob")
}

func TestGateSetsPlaceholders(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 2")+`respond "{arcs.user} {arcs.resource} {arcs.seat} {arcs.fence}"`)
	visit := func(user string, seat int) (fence uint64) {
		t.Helper()
		reply := server.Expect(h.Admitted, h.Visit(user, "/"))
		if _, err := fmt.Sscanf(reply.Body, fmt.Sprintf("%s seats %d %%d", user, seat), &fence); err != nil {
			t.Fatalf("%s, seat %d: got %v: %v", user, seat, reply, err)
		}
		return fence
	}
	alice, bob := visit("alice", 0), visit("bob", 1)
	api.Expect(1, h.End("alice"))
	// A name that looks like a placeholder stays text.
	last, bobAgain := visit("{env.PORT}", 0), visit("bob", 1)
	if alice >= bob || bob >= last || bobAgain != bob {
		t.Errorf("got the fences %d, %d and %d, and %d for the second again", alice, bob, last, bobAgain)
	}
}

func TestResourceFromThePath(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("/edit/* doc:{path.1} 1", "fold_case")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/edit/Plan"))
	for _, path := range []string{
		"/edit/plan", "/edit//plan", "//edit/plan", "/edit/./plan", "/edit/plan/", "/edit/%70lan", "/%65dit/plan", "/EDIT/PLAN",
		"/edit/other/../plan", "/view/../edit/plan", "/edit/%2e/plan", "/edit%2Fplan", "/edit/plan?version=2", "/edit/plan/preview",
	} {
		server.Expect(h.Full, h.Visit("bob", path))
	}
	server.Expect(h.Admitted, h.Visit("bob", "/edit/notes"))
	server.Expect(http.StatusBadRequest, h.Visit("carol", "/edit/"))
	h.ExpectRows(t, api.Info(), "alice|600", "bob|600", "alice|doc:plan|1|", "bob|doc:notes|1|")
}

func TestEveryPathPlaceholderGivesOneLock(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "@captured path_regexp doc ^/captured/(.+)$\n"+
		h.RefusingGate("/whole/* whole:{path} 1")+h.RefusingGate("/file/* file:{file} 1")+h.RefusingGate("@captured captured:{re.doc.1} 1")+
		"handle_path /mounted/* {\n"+h.RefusingGate("mounted:{path.0} 1")+h.RefusingGate("original:{http.request.orig_uri.path} 1")+"}\nrespond {uri}")
	for _, prefix := range []string{"/whole", "/file", "/captured", "/mounted"} {
		server.Expect(h.Admitted, h.Visit("alice", prefix+"/a"))
		for _, spelling := range []string{"//a", "/./a", "/a/", "/a//", "/a/.", "/b/../a", "/%61"} {
			server.Expect(h.Admitted, h.Visit("alice", prefix+spelling))
			server.Expect(h.Full, h.Visit("bob", prefix+spelling))
		}
	}
	h.ExpectRows(t, api.Info(), "alice|600",
		"alice|whole:/whole/a|1|", "alice|file:a|1|", "alice|captured:a|1|", "alice|mounted:a|1|", "alice|original:/mounted/a|1|")

	const untidy = "/whole//./%61/"
	if got := server.Expect(h.Admitted, h.Visit("alice", untidy)).Body; got != untidy {
		t.Errorf("the app got the path %q, want %q", got, untidy)
	}
}

func TestGateAndAPIShareAPool(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.RefusingGate("seats 2")+"respond ok")
	api.Expect(1, h.Begin("program", ""), h.Begin("script", ""), h.Bind("program", "seats", "2"))
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Full, h.Visit("bob", "/"))
	api.Expect(0, h.Bind("script", "seats", "2"))

	// Holding both ways is one slot, and traffic is no substitute for Begin.
	server.Expect(h.Admitted, h.Visit("program", "/"))
	api.Expect(-1, h.CheckIn("alice"), h.Bind("alice", "other", ""))
	h.ExpectHolders(t, api.Info(), "seats", "program", "alice")

	api.Expect(1, h.Release("alice", "seats"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	server.Expect(h.Full, h.Visit("alice", "/"))
	api.Expect(1, h.End("bob"), h.Bind("script", "seats", "2"))
	server.Expect(h.Full, h.Visit("bob", "/"))
}

func TestRaceForFiveSeats(t *testing.T) {
	t.Parallel()
	for _, whenFull := range []string{"queue", "refuse"} {
		t.Run(whenFull, func(t *testing.T) {
			t.Parallel()
			raceForFiveSeats(t, whenFull)
		})
	}
}

func raceForFiveSeats(t *testing.T, whenFull string) {
	const users, seats = 200, 5
	server, api := h.StartSite(t, h.Gate(fmt.Sprint("seats ", seats), "when_full "+whenFull)+"respond ok")
	byGate := func(user string) (bool, error) {
		reply, err := server.TrySend(h.Visit(user, "/"))
		if err == nil && reply.Status != h.Admitted && reply.Status != h.Full {
			err = fmt.Errorf("got %v", reply)
		}
		return reply.Status == h.Admitted, err
	}
	byAPI := func(user string) (bool, error) {
		code, err := api.Try(h.Bind(user, "seats", fmt.Sprint(seats)))
		return code == 1, err
	}

	var racers sync.WaitGroup
	var mu sync.Mutex
	winners := map[string]bool{}
	start := make(chan struct{})
	for n := range users {
		user, try := fmt.Sprint("user", n), byGate
		if n%2 == 1 {
			api.Expect(1, h.Begin(user, "600"))
			try = byAPI
		}
		racers.Go(func() {
			<-start
			won, err := try(user)
			if err != nil {
				t.Errorf("%s: %v", user, err)
			}
			if won {
				mu.Lock()
				defer mu.Unlock()
				winners[user] = true
			}
		})
	}
	close(start)
	racers.Wait()

	holders := api.Info().Holders("seats")
	lost := func(user string) bool { return !winners[user] }
	if len(winners) != seats || len(holders) != seats || slices.ContainsFunc(holders, lost) {
		t.Errorf("for %d seats, the winners are %v and the holders %v", seats, winners, holders)
	}
}

func TestIdleHolderGivesWayOnlyToARival(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	server, api := h.StartSite(t, h.RefusingGate("seats 1", "threshold "+threshold.String())+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	time.Sleep(threshold * 3 / 2)
	h.ExpectHolders(t, api.Info(), "seats", "alice")

	// Each of these requests counts, also one that the gate answers from memory.
	var active time.Time
	for range 25 {
		active = time.Now()
		server.Expect(h.Admitted, h.Visit("alice", "/"))
		time.Sleep(threshold / 30)
	}
	h.AwaitEviction(t, active, threshold, func() bool { return h.Enters(t, server, "bob") })
	h.ExpectHolders(t, api.Info(), "seats", "bob")
}

func TestRequestInFlightKeepsItsSeat(t *testing.T) {
	t.Parallel()
	const threshold = 2 * time.Second
	arrived, finish := make(chan struct{}), make(chan struct{})
	server, _ := h.StartSite(t, h.RefusingGate("seats 1", "threshold "+threshold.String())+h.ProxyTo(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			select {
			case <-finish:
			case <-r.Context().Done():
			}
		}
	}))
	answered := make(chan error, 1)
	go func() {
		reply, err := server.TrySend(h.Visit("alice", "/slow"))
		if err == nil && reply.Status != h.Admitted {
			err = fmt.Errorf("got %v", reply)
		}
		answered <- err
	}()
	select {
	case <-arrived:
	case err := <-answered:
		t.Fatalf("the slow request did not reach the app: %v", err)
	}

	for start := time.Now(); time.Since(start) < 2*threshold; time.Sleep(threshold / 20) {
		server.Expect(h.Full, h.Visit("bob", "/"))
	}
	active := time.Now()
	close(finish)
	h.Check(t, <-answered)
	h.AwaitEviction(t, active, threshold, func() bool { return h.Enters(t, server, "bob") })
}

func TestResourceMappedFromThePathIsOneLock(t *testing.T) {
	t.Parallel()
	server, _ := h.StartSite(t, "map {path} {doc} {\n~^/edit/(.+)$ ${1}\n}\n"+h.RefusingGate("doc:{doc} 1")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/edit/a"))
	for _, path := range []string{"/edit/a", "/edit/a/", "/edit//a", "/edit/./a"} {
		server.Expect(h.Full, h.Visit("bob", path))
	}
}

func TestResourceCopiedFromThePathIsOneLock(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, `route {
			@captured path_regexp doc ^/edit/(.+)$
			vars whole {path}
			vars @captured captured {re.doc.1}
			vars chained <{vars.whole}>
			vars sent {header.X-Sent}
			uri strip_prefix /edit
			vars stripped {path}
		`+h.RefusingGate("whole:{vars.whole} 1")+h.RefusingGate("captured:{vars.captured} 1")+h.RefusingGate("chained:{vars.chained} 1")+
		h.RefusingGate("stripped:{vars.stripped} 1")+h.RefusingGate("sent:{vars.sent} 1")+"respond {vars.whole}\n}")
	for _, path := range []string{"/edit/a", "/edit//a", "/edit/./a", "/edit/a/", "/edit/b/../a"} {
		if got := server.Expect(h.Admitted, h.Visit("alice", path).With("X-Sent", "//x/")).Body; got != path {
			t.Errorf("later handlers got the variable %q, want %q", got, path)
		}
		server.Expect(h.Full, h.Visit("bob", path))
	}
	h.ExpectRows(t, api.Info(), "alice|600",
		"alice|whole:/edit/a|1|", "alice|captured:a|1|", "alice|chained:</edit/a>|1|", "alice|stripped:/a|1|", "alice|sent://x/|1|")
}
