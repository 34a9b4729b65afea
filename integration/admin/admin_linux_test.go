package admin

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

func TestCommandsWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", "1"), h.Begin("bob", ""))
	mend := h.FailWrites(t, server)
	op.Fails(cli.ExitStoreFailing, "may or may not", "end", "bob")
	table, cause := op.Expect(cli.ExitStoreFailing, "status")
	h.ExpectMention(t, table+cause, "alice", "file too large")
	asJSON, _ := op.Expect(cli.ExitStoreFailing, "status", "--json")
	h.ExpectMention(t, asJSON, `"store_error"`)
	export := strings.NewReader(op.Run("export"))
	op.Reading(export).Fails(cli.ExitStoreFailing, "failing", "import")
	mend()
	h.Eventually(t, "the store recovers", func() bool { return op.Command("status").Run() == nil })

	fresh, target := cli.StartManaged(t, "respond ok")
	_, err := export.Seek(0, io.SeekStart)
	h.Check(t, err)
	target.Reading(export).Run("import")
	h.ExpectHolders(t, fresh.API("/default").Info(), "doc", "alice")
}

// atTerminal runs a command on a new pseudo-terminal, and returns what it shows.
func atTerminal(o cli.Operator, code int, args ...string) string {
	o.T.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	h.Check(o.T, err)
	defer screen.Close()
	h.Check(o.T, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	h.Check(o.T, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	h.Check(o.T, err)

	cmd := o.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	h.Check(o.T, cmd.Start())
	terminal.Close()
	shown, _ := io.ReadAll(screen) // It ends with an error when the command exits.
	if got := o.ExitCode(cmd.Wait()); got != code {
		o.T.Fatalf("caddy arcs %q: got exit code %d, want %d\n%q", args, got, code, shown)
	}
	return string(shown)
}

func TestTransfersAtATerminal(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("alice", ""))
	h.ExpectMention(t, atTerminal(op, cli.ExitBadInput, "export"), "an export is binary")
	h.ExpectMention(t, atTerminal(op, cli.ExitBadInput, "import"), "name the file")
	h.ExpectMention(t, atTerminal(op, cli.ExitDone, "export", "backup"), "\rExporting: ", " \rExported and verified")
	if _, piped := op.Expect(cli.ExitDone, "export", "backup"); strings.Contains(piped, "\r") {
		t.Errorf("progress went to a pipe: %q", piped)
	}
	op.Run("end", "alice")
	h.ExpectMention(t, atTerminal(op, cli.ExitDone, "import", "backup"), "\rSending: ", " \rImported.")
}

func TestATerminalGetsNoControlsFromSavedState(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, "respond ok")
	saveState(server.API("/default"), "doc", awkwardState)
	show := op.Command("state", "show", "doc")
	console := h.StartOnTerminal(t, show)
	screen, _ := io.ReadAll(console) // The end of a terminal is an error.
	h.Check(t, show.Wait())
	if want := ` one\u000d` + "\r\n\t" + `\u009b2J\u007f\u202e<b>é \u000d` + "\r\n"; string(screen) != want {
		t.Errorf("got %q, want %q", screen, want)
	}
}
