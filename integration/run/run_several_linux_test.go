package run

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
)

func TestRunTakesSeveralUnitsAndResources(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	api := server.API("/default")
	run := func(words string, command ...string) []string {
		return append(strings.Fields("run --url "+server.URL+"/default "+words+" --"), command...)
	}
	api.Expect(1, h.Begin("ben", ""), h.Bind("ben", "gpu", "4"), h.Bind("ben", "taken", ""))
	server.Env = append(server.Env, "ARCS_SEATS_3=of a run around this one")
	for words, want := range map[string]string{
		"--count 3 --capacity 4 --resource gpu":                "1 1,2,3 | 1,2,3  \n",
		"--resource rig --resource gpu --capacity 4 --count 2": "0 0 | 0 1,2 \n",
	} {
		if got := admin.Run(run(words, "sh", "-c", `echo "$ARCS_SEAT $ARCS_SEATS | $ARCS_SEATS_1 $ARCS_SEATS_2 $ARCS_SEATS_3"`)...); got != want {
			t.Errorf("%s: got %q, want %q", words, got, want)
		}
	}
	for _, c := range []struct {
		code         int
		words, cause string
	}{
		{runNoSeat, "--resource rig --resource taken", `no seat is free in "taken"`},
		{runNoSeat, "--resource gpu --capacity 4 --count 4", `no seat is free in "gpu"`},
		{runNoSeat, "--resource gpu --capacity 4 --count 5 --wait 1h", "its capacity is 4"},
		{runNoSeat, "--resource taken --resource zone --capacity 4 --count 5 --wait 1h", "its capacity is 4"},
		{cli.ExitBadInput, "--count 2 --resource gpu --resource rig", "after the --resource"},
		{cli.ExitBadInput, "--resource gpu --count 2 --count 3", "more than once"},
		{cli.ExitBadInput, "--resource gpu --capacity 2 --capacity 3", "more than once"},
		{cli.ExitBadInput, "--resource gpu --count 0", "from 1 up"},
		{cli.ExitBadInput, "--resource gpu --capacity 0 --count 1001", "from 1 to 1000"},
		{cli.ExitBadInput, "--resource gpu --resource rig --resource gpu", "named twice"},
	} {
		admin.Fails(c.code, c.cause, run(c.words, "echo", "ran")...)
	}
	if left := api.Info().Bindings; len(left) != 2 {
		t.Errorf("these are still held: %v", left)
	}
}

func TestRunStopsWhenItLosesAnyResource(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	script := startScript(admin, server.Addr, `echo $ARCS_FENCE_2; exec sleep 300`,
		"--resource", "s", "--user", "ada", "--threshold", sessions.BriefThreshold.String())
	script.number()
	admin.Run("release", "ada", "s")
	script.ends(runLost, "")
	h.ExpectRows(t, server.API("/default").Info())
}

// lockSeats takes a lock of the kernel's for each seat that the run was given, which
// fails if another command still has it. A killed command's locks go with it. Its
// arguments are the run's resources, and it prints how many seats it has locked.
const lockSeats = `n=0 fd=2
for resource; do
	n=$((n+1)); eval seats=\$ARCS_SEATS_$n
	for seat in $(echo $seats | tr , ' '); do
		fd=$((fd+1)); eval "exec $fd>>\"\$LOCKS/$resource-$seat\""
		flock -n $fd || echo "$resource-$seat" >>"$LOCKS/overlaps"
	done
done
echo $((fd-2)); read line`

func TestRunsInRandomOrdersNeverOverlapOrDeadlock(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	locks := t.TempDir()
	server.Env = append(server.Env, "LOCKS="+locks)
	capacities := map[string]int{"gpu": 4, "licence": 2, "rig": 1}
	random := rand.New(rand.NewPCG(1, 2))

	// Every run has to queue at first, so that they all contend.
	api := server.API("/default")
	api.Expect(1, h.Begin("ben", ""), h.Bind("ben", "gpu", "-1"), h.Bind("ben", "licence", "-1"))
	var runs sync.WaitGroup
	const count = 16
	for i := range count {
		names, units := []string{"gpu", "licence", "rig"}, 0
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		names = names[:2+random.IntN(2)]
		killedWaiting, killedWorking := i == 2, i%8 == 5
		args := []string{"run", "--url", server.URL + "/default", "--wait", "1h"}
		if killedWaiting || killedWorking {
			args = append(args, "--threshold", sessions.BriefThreshold.String())
		}
		for _, name := range names {
			n := 1 + random.IntN(capacities[name])
			args, units = append(args, "--resource", name, "--capacity", fmt.Sprint(capacities[name]), "--count", fmt.Sprint(n)), units+n
		}
		script := startCommand(admin, append(append(args, "--", "sh", "-c", lockSeats, "sh"), names...))
		h.Eventually(t, "the run waits", func() bool { return len(api.Info().Users) == i+2 })
		if killedWaiting {
			h.Check(t, script.cmd.Process.Kill())
			_ = script.cmd.Wait() // Its error is the signal.
			continue
		}
		runs.Go(func() {
			var locked, code int
			_, err := fmt.Fscanln(script.output, &locked)
			// After an error the run is still waiting, as in a deadlock, and would never end by itself.
			if killedWorking || err != nil {
				_, code = script.cmd.Process.Kill(), -1
			} else {
				fmt.Fprintln(script.input)
			}
			if _ = script.cmd.Wait(); err != nil || locked != units || script.cmd.ProcessState.ExitCode() != code {
				t.Errorf("%q locked %d of %d seats, and ended with %v, %v", args, locked, units, script.cmd.ProcessState, err)
			}
		})
	}
	api.Expect(1, h.End("ben"))
	runs.Wait()
	if overlaps, err := os.ReadFile(filepath.Join(locks, "overlaps")); err == nil {
		t.Errorf("two commands had these at once:\n%s", overlaps)
	}
	if seats, _ := os.ReadDir(locks); len(seats) != 4+2+1 {
		t.Errorf("these seats were used: %v", seats)
	}
}
