package run

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// scattering is a script that prints its parent's ID, and then the IDs of four
// descendants: one in its own process group, one in another, one in another
// session, and a daemon that has lost its parent and ignores SIGTERM.
const scattering = `echo $PPID
	job='echo $$; exec sleep 300'
	sh -c "$job" &
	timeout 300 sh -c "$job" &
	setsid sh -c "$job" &
	(setsid sh -c "trap '' TERM; $job" &)
	read line`

// scatteredRun is a run of that script, which reaches the server through a relay.
type scatteredRun struct {
	leasedScript
	network  *servers.Relay
	watchdog int
	jobs     []int
}

func startScattered(t *testing.T) scatteredRun {
	t.Helper()
	server, admin := cli.StartManaged(t, "")
	r := scatteredRun{network: servers.StartRelay(t, server.Addr)}
	r.leasedScript = startScript(admin, r.network.Address(), scattering, "--user", "ada", "--threshold", "8s")
	r.watchdog = r.number()
	for range 4 {
		r.jobs = append(r.jobs, r.process())
	}
	return r
}

// process reads a process's ID, and kills the process if it outlives the test.
func (s leasedScript) process() int {
	s.T.Helper()
	process, err := os.FindProcess(s.number())
	h.Check(s.T, err)
	s.T.Cleanup(func() { _ = process.Kill() })
	return process.Pid
}

func expectGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if state := processState(pid); state != "Z" {
			t.Errorf("the process %d is still there, in state %s", pid, state)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}

func TestRunStopsEveryDescendantBeforeTheNextGrant(t *testing.T) {
	t.Parallel()
	send := func(r scatteredRun, pid int, signal syscall.Signal) { h.Check(r.T, syscall.Kill(pid, signal)) }
	toRun := func(signal syscall.Signal) func(scatteredRun) {
		return func(r scatteredRun) { send(r, r.cmd.Process.Pid, signal) }
	}
	toGroup := func(signal syscall.Signal) func(scatteredRun) {
		return func(r scatteredRun) { send(r, -r.cmd.Process.Pid, signal) }
	}
	const killed = -1
	for name, test := range map[string]struct {
		happen func(scatteredRun)
		code   int
	}{
		"the command exits":    {func(r scatteredRun) { fmt.Fprintln(r.input) }, 0},
		"the network is cut":   {func(r scatteredRun) { r.network.Cut() }, runLost},
		"TERM":                 {toRun(syscall.SIGTERM), 128 + 15},
		"KILL":                 {toRun(syscall.SIGKILL), killed},
		"STOP":                 {toRun(syscall.SIGSTOP), runLost},
		"TSTP":                 {toRun(syscall.SIGTSTP), runLost},
		"KILL to run's group":  {toGroup(syscall.SIGKILL), killed},
		"STOP to run's group":  {toGroup(syscall.SIGSTOP), runLost},
		"KILL to the watchdog": {func(r scatteredRun) { send(r, r.watchdog, syscall.SIGKILL) }, 128 + 9},
		"STOP to the watchdog": {func(r scatteredRun) {
			send(r, r.watchdog, syscall.SIGSTOP)
			r.network.Cut()
		}, runLost},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startScattered(t)
			test.happen(r)
			sessions.Acquire(t, sessions.Begin(t, r.Server.Addr, "ben", 0), "r", client.Options{Wait: h.Patience})
			expectGone(t, r.jobs...)
			r.network.Mend()
			_ = r.cmd.Process.Signal(syscall.SIGCONT) // It may have exited.
			r.ends(test.code, "")
		})
	}
}

func TestRunStopsEveryDescendantForAnOperator(t *testing.T) {
	t.Parallel()
	r := startScattered(t)
	r.Run("release", "ada", "r")
	if code := r.ExitCode(r.cmd.Wait()); code != runLost {
		t.Errorf("got exit code %d, want %d", code, runLost)
	}
	expectGone(t, r.jobs...)
}

// A shell runs a trap only after its foreground job has ended, so the job itself must get the signal.
func TestRunPassesTERMToEveryDescendant(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	script := startScript(admin, server.Addr, `trap 'echo cleaned; exit 3' TERM; timeout 300 sh -c 'echo $$; exec sleep 300'`)
	script.process()
	h.Check(t, script.cmd.Process.Signal(syscall.SIGTERM))
	script.ends(3, "cleaned\n")
}

func TestRunGoesOnAfterAShortStop(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGTSTP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			server, admin := cli.StartManaged(t, "")
			script := startScript(admin, server.Addr, "echo 1; read line; echo done", "--threshold", "10m")
			script.number()
			h.Check(t, script.cmd.Process.Signal(signal))
			h.Eventually(t, "run is stopped", func() bool { return processState(script.cmd.Process.Pid) == "T" })
			h.Check(t, script.cmd.Process.Signal(syscall.SIGCONT))
			fmt.Fprintln(script.input)
			script.ends(0, "done\n")
		})
	}
}

// Each of these processes lives only long enough to start the next, so a list of them is always out of date.
func TestRunStopsADaemonThatKeepsForking(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	// It also ends with the server's directory, in case the test fails.
	script := startScript(admin, server.Addr, `export HOP='[ -e pid ] && sh -c "$HOP" &'
		setsid sh -c "trap '' TERM; $HOP"; echo 1; read line`)
	script.number()
	h.Check(t, script.cmd.Process.Kill())
	script.ends(-1, "")
}

func TestRunLastsLongerThanItsThreshold(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	startScript(admin, server.Addr, "sleep 6; echo done", "--threshold", sessions.BriefThreshold.String()).ends(0, "done\n")
}

// kill -9 $(pidof caddy) reaches run and its watchdog at once.
func TestRunKilledWithItsWatchdogLeavesNoGroup(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	script := startScript(admin, server.Addr, "echo $PPID; "+stubborn)
	watchdog := script.number()
	script.process()
	// A signal is passed on only once the command is guarded.
	h.Check(t, script.cmd.Process.Signal(syscall.SIGTERM))
	_, err := script.output.ReadString('\n')
	h.Check(t, err)
	// Neither can act on the other's death if it has been stopped first.
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		h.Check(t, script.cmd.Process.Signal(signal))
		_ = syscall.Kill(watchdog, signal) // The kernel resumes it when run dies, so it may have exited.
	}
	script.ends(-1, "")
}

// A shell that execs run hands it the shell's children, which are none of the command's.
func TestRunSparesTheChildrenThatItInherits(t *testing.T) {
	t.Parallel()
	server, _ := cli.StartManaged(t, "")
	shell := server.Command("sh", "-c", `sleep 300 >/dev/null 2>&1 & printf %s $!; exec "$@" 'kill -KILL $PPID; sleep 300'`, "sh", h.Binary(t), "arcs")
	shell.Args = append(shell.Args, runArguments(server.Addr, "sh", "-c")...)
	output, _ := shell.Output() // Its exit code says that it was killed.
	pid, err := strconv.Atoi(string(output))
	h.Check(t, err)
	if processState(pid) == "Z" {
		t.Fatal("the shell's own child was killed")
	}
	h.Check(t, syscall.Kill(pid, syscall.SIGKILL))
}

// make's job server and a shell's <(…) depend on open files, and nohup on an ignored signal.
func TestRunPassesOnOpenFilesIgnoredSignalsAndAnyBytes(t *testing.T) {
	t.Parallel()
	server, _ := cli.StartManaged(t, "")
	const notUTF8 = "Gr\xfc\xdfe"
	script := []string{"sh", "-c", `echo "$0" >&3; echo "$WORD" >&4; ls /proc/$$/fd; grep ^Sig[IB] /proc/self/status`, notUTF8}
	outputOf := func(args ...string) string {
		shell := server.Command("sh", append([]string{"-c", `trap '' HUP; "$@" 3>&1 4>&1`, "sh"}, args...)...)
		shell.Env = append(shell.Env, "WORD="+notUTF8)
		output, err := shell.Output()
		h.Check(t, err)
		return string(output)
	}
	alone := outputOf(script...)
	h.ExpectMention(t, alone, notUTF8+"\n"+notUTF8, "SigIgn")
	if leased := outputOf(append([]string{h.Binary(t), "arcs"}, runArguments(server.Addr, script...)...)...); leased != alone {
		t.Errorf("got %q under a lease, and %q without", leased, alone)
	}
}
