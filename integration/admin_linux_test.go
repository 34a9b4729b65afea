package integration

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestCommandsWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", "1"), h.Begin("bob", ""))
	mend := failWrites(t, server)
	op.fails(exitStoreFailing, "may or may not", "end", "bob")
	table, cause := op.expect(exitStoreFailing, "status")
	expectMention(t, table+cause, "alice", "file too large")
	asJSON, _ := op.expect(exitStoreFailing, "status", "--json")
	expectMention(t, asJSON, `"store_error"`)
	export := strings.NewReader(op.run("export"))
	op.reading(export).fails(exitStoreFailing, "failing", "import")
	mend()
	h.Eventually(t, "the store recovers", func() bool { return op.command("status").Run() == nil })

	fresh, target := startManaged(t, "respond ok")
	_, err := export.Seek(0, io.SeekStart)
	h.Check(t, err)
	target.reading(export).run("import")
	expectHolders(t, fresh.API("/default"), "doc", "alice")
}

// atTerminal runs a command on a new pseudo-terminal, and returns what it shows.
func (o operator) atTerminal(code int, args ...string) string {
	o.t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	h.Check(o.t, err)
	defer screen.Close()
	h.Check(o.t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	h.Check(o.t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	h.Check(o.t, err)

	cmd := o.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	h.Check(o.t, cmd.Start())
	terminal.Close()
	shown, _ := io.ReadAll(screen) // It ends with an error when the command exits.
	if got := o.exitCode(cmd.Wait()); got != code {
		o.t.Fatalf("caddy arcs %q: got exit code %d, want %d\n%q", args, got, code, shown)
	}
	return string(shown)
}

func TestTransfersAtATerminal(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("alice", ""))
	expectMention(t, op.atTerminal(exitBadInput, "export"), "an export is binary")
	expectMention(t, op.atTerminal(exitBadInput, "import"), "name the file")
	expectMention(t, op.atTerminal(exitDone, "export", "backup"), "\rExporting: ", " \rExported and verified")
	if _, piped := op.expect(exitDone, "export", "backup"); strings.Contains(piped, "\r") {
		t.Errorf("progress went to a pipe: %q", piped)
	}
	op.run("end", "alice")
	expectMention(t, op.atTerminal(exitDone, "import", "backup"), "\rSending: ", " \rImported.")
}

func TestATerminalGetsNoControlsFromSavedState(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, "respond ok")
	saveState(server.API("/default"), "doc", awkwardState)
	show := op.command("state", "show", "doc")
	console := startOnTerminal(t, show)
	screen, _ := io.ReadAll(console) // The end of a terminal is an error.
	h.Check(t, show.Wait())
	if want := ` one\u000d` + "\r\n\t" + `\u009b2J\u007f\u202e<b>é \u000d` + "\r\n"; string(screen) != want {
		t.Errorf("got %q, want %q", screen, want)
	}
}
