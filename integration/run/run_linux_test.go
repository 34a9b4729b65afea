package run

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
	"github.com/caddy-arcs/caddy-arcs/protocol/client"
)

// The documented exit codes of caddy arcs run.
const (
	runUnreachable = 69
	runNoSeat      = 75
	runLost        = 76
	runRefused     = 77
)

// stubborn is a script that outlives SIGTERM, as does its child, whose ID it prints.
const stubborn = `trap 'echo term' TERM; sh -c 'trap "" TERM; echo $$; exec sleep 300' & while :; do wait; done`

// leasedScript is a shell script under caddy arcs run.
type leasedScript struct {
	cli.Operator
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

func runArguments(address string, more ...string) []string {
	return append([]string{"run", "--url", "http://" + address + "/default", "--resource", "r"}, more...)
}

func startScript(o cli.Operator, address, script string, flags ...string) leasedScript {
	o.T.Helper()
	return startCommand(o, append(runArguments(address, flags...), "--", "sh", "-c", script))
}

func startCommand(o cli.Operator, args []string) leasedScript {
	o.T.Helper()
	cmd := o.Command(args...)
	input, err := cmd.StdinPipe()
	h.Check(o.T, err)
	output, end, err := os.Pipe()
	h.Check(o.T, err)
	defer end.Close()
	o.T.Cleanup(func() { output.Close() })
	h.Check(o.T, output.SetReadDeadline(time.Now().Add(h.Patience)))
	cmd.Stdout = end
	cmd.SysProcAttr.Setpgid = true // as a shell would, so that a test can signal the group
	h.Check(o.T, cmd.Start())
	return leasedScript{o, cmd, input, bufio.NewReader(output)}
}

func (s leasedScript) number() (n int) {
	s.T.Helper()
	_, err := fmt.Fscanln(s.output, &n)
	h.Check(s.T, err)
	return n
}

// ends requires this exit code and last output, and that no process is left to write more.
func (s leasedScript) ends(code int, output string) {
	s.T.Helper()
	rest, err := io.ReadAll(s.output)
	h.Check(s.T, err)
	if got := s.ExitCode(s.cmd.Wait()); got != code || string(rest) != output {
		s.T.Fatalf("got exit code %d after %q, want %d after %q", got, rest, code, output)
	}
}

// processState is the kernel's letter for a process, and Z if it is gone.
func processState(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "Z"
	}
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))[0]
}

func TestRunPassesThingsOn(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	first := startScript(admin, server.Addr, `echo $ARCS_SEAT; read code; sleep 300 & exit $code`, "--capacity", "2")
	seat := first.number()
	second := startScript(admin, server.Addr, `trap 'echo usr1; exit 9' USR1; echo $ARCS_SEAT; read line`, "--capacity", "2")
	if next := second.number(); seat != 0 || next != 1 {
		t.Fatalf("got seats %d and %d", seat, next)
	}
	admin.Fails(runNoSeat, "no seat", runArguments(server.Addr, "--capacity", "2", "--wait", "100ms", "echo", "ran")...)

	impatient := startScript(admin, server.Addr, "echo ran", "--wait", "1h", "--user", "impatient")
	h.Eventually(t, "a run waits", func() bool { return cli.HasPlace(t, server, "impatient") })
	h.Check(t, impatient.cmd.Process.Signal(syscall.SIGTERM))
	impatient.ends(128+15, "")

	third := startScript(admin, server.Addr, `echo $ARCS_FENCE; exec sleep 300`, "--capacity", "2", "--wait", "1h")
	fmt.Fprintln(first.input, 1)
	first.ends(1, "")
	if fence := third.number(); fence != 4 {
		t.Errorf("the grant after two seats and a name's lock has the fence %d", fence)
	}
	h.Check(t, second.cmd.Process.Signal(syscall.SIGUSR1))
	second.ends(9, "usr1\n")
	h.Check(t, third.cmd.Process.Signal(syscall.SIGTERM))
	third.ends(128+15, "")
	h.ExpectRows(t, server.API("/default").Info())
}

func TestRunFailsClearly(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.KeyedAPIConfig)
	admin := cli.NewOperator(t, server)
	keyed := []string{"run", "--url", server.URL + "/MyApp", "--resource", "r", "sh", "-c", "echo ${ARCS_API_KEY-hidden}"}
	admin.Fails(runRefused, "ARCS_API_KEY", keyed...)
	admin.Fails(cli.ExitBadInput, "name a command", runArguments(server.Addr)...)
	admin.Fails(127, "no-such-command", runArguments(server.Addr, "no-such-command")...)
	admin.Fails(126, "permission denied", runArguments(server.Addr, filepath.Join(h.Root(t), "go.mod"))...)
	admin.Fails(runUnreachable, "unreachable", runArguments("127.0.0.1:"+h.FreePort(t), "--threshold", "1s", "echo", "ran")...)
	server.Env = append(server.Env, "ARCS_API_KEY="+h.APIKey)
	if got := admin.Run(keyed...); got != "hidden\n" {
		t.Errorf("the command saw the key %q", got)
	}
}

func TestRunHelpGivesTheTrueDefaultCapacity(t *testing.T) {
	t.Parallel()
	help, err := h.New(t, "").Run("arcs", "run", "--help")
	h.Check(t, err)
	h.ExpectMention(t, help, "(default: a fixed gate's or an imposed one, or else 1)\n")
}

func TestRunOutlastsRestart(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	script := startScript(admin, server.Addr, "echo 1; read line; echo done", "--user", "ada", "--threshold", "15s")
	script.number()
	server.Kill()
	server.Start()
	api, restarted := server.API("/default"), time.Now()
	h.Eventually(t, "it checks in", func() bool { return api.Info().Users[0].ActivityTimestamp.After(restarted) })
	h.ExpectHolders(t, api.Info(), "r", "ada")
	fmt.Fprintln(script.input)
	script.ends(0, "done\n")
	h.ExpectRows(t, api.Info())
}

func TestRunStopsForAnOperator(t *testing.T) {
	t.Parallel()
	for _, order := range [][]string{{"end", "ada"}, {"release", "ada", "r"}} {
		t.Run(order[0], func(t *testing.T) {
			t.Parallel()
			server, admin := cli.StartManaged(t, "")
			script := startScript(admin, server.Addr, stubborn, "--user", "ada", "--threshold", "8s")
			script.number()
			admin.Run(order...)
			script.ends(runLost, "term\n")
			h.ExpectRows(t, server.API("/default").Info())
		})
	}
}

func TestRunCutOffStopsBeforeTheNextGrant(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	network := servers.StartRelay(t, server.Addr)
	script := startScript(admin, network.Address(), stubborn, "--threshold", "8s")
	child := script.number()
	network.Cut()
	sessions.Acquire(t, sessions.Begin(t, server.Addr, "ben", 0), "r", client.Options{Wait: h.Patience})
	if state := processState(child); state != "Z" {
		t.Errorf("the command's child is in state %s after the next grant", state)
	}
	network.Mend()
	script.ends(runLost, "term\n")
}

func TestRunKilledLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	// A signal is passed on only once the command is guarded.
	script := startScript(admin, server.Addr, stubborn)
	script.number()
	h.Check(t, script.cmd.Process.Signal(syscall.SIGTERM))
	_, err := script.output.ReadString('\n')
	h.Check(t, err)
	h.Check(t, script.cmd.Process.Kill())
	script.ends(-1, "")
}

func TestRunKeepsItsNameOnlyWhileItLives(t *testing.T) {
	t.Parallel()
	server, admin := cli.StartManaged(t, "")
	// With seats to spare, nobody else has a reason to end the killed run's session.
	flags := []string{"--user", "nightly", "--capacity", "5", "--threshold", "8s"}
	again := runArguments(server.Addr, append(flags, "true")...)
	script := startScript(admin, server.Addr, "echo 1; read line", flags...)
	script.number()
	admin.Fails(runRefused, "nightly", again...)
	h.ExpectHolders(t, server.API("/default").Info(), "r", "nightly")

	h.Check(t, script.cmd.Process.Kill())
	script.ends(-1, "")
	h.Eventually(t, "the name is free", func() bool {
		time.Sleep(time.Second)
		return admin.Command(again...).Run() == nil
	})
	h.ExpectRows(t, server.API("/default").Info())
}

// fencedCounter is a store outside ARCS.
type fencedCounter struct {
	checksFences             bool
	value, accepted, highest int
}

func (c *fencedCounter) read(fence int) int {
	c.highest = max(c.highest, fence)
	return c.value
}

func (c *fencedCounter) write(fence, value int) {
	if !c.checksFences || fence >= c.highest {
		c.value, c.accepted = value, c.accepted+1
	}
}

// Each paused worker has read the counter, and writes it after its successors have.
// Its run and its watchdog are paused with it, as when a whole machine is.
func TestRunFencesSaveUpdatesFromPausedWorkers(t *testing.T) {
	t.Parallel()
	const paused = 2
	for checksFences, wantLost := range map[bool]int{true: 0, false: paused} {
		t.Run(fmt.Sprint("checked=", checksFences), func(t *testing.T) {
			t.Parallel()
			server, admin := cli.StartManaged(t, "")
			counter := fencedCounter{checksFences: checksFences}
			start := func() (worker leasedScript, watchdog, pid int) {
				worker = startScript(admin, server.Addr, `echo $PPID; echo $$; echo $ARCS_FENCE; read n; echo $ARCS_FENCE; echo $((n+1))`,
					"--wait", "2m", "--threshold", sessions.BriefThreshold.String())
				return worker, worker.number(), worker.process()
			}
			var wakeUps []func()
			for range paused {
				worker, watchdog, pid := start()
				value := counter.read(worker.number())
				for _, id := range []int{worker.cmd.Process.Pid, watchdog, pid} {
					h.Check(t, syscall.Kill(id, syscall.SIGSTOP))
					h.Eventually(t, "the process is paused", func() bool { return processState(id) == "T" })
				}
				fmt.Fprintln(worker.input, value)
				wakeUps = append(wakeUps, func() {
					// The write is on its way before anything can stop the worker.
					h.Check(t, syscall.Kill(pid, syscall.SIGCONT))
					counter.write(worker.number(), worker.number())
					h.Check(t, worker.cmd.Process.Signal(syscall.SIGCONT))
					worker.ends(runLost, "")
				})
			}
			last, _, _ := start()
			fmt.Fprintln(last.input, counter.read(last.number()))
			counter.write(last.number(), last.number())
			last.ends(0, "")
			for _, wakeUp := range wakeUps {
				wakeUp()
			}
			if lost := counter.accepted - counter.value; lost != wantLost || counter.value == 0 {
				t.Errorf("got %+v, want %d updates lost", counter, wantLost)
			}
		})
	}
}
