package run

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

func TestRunOnTerminal(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "")
	shell := server.Command("sh", "-c", `
		run() { "$0" arcs run --url "$URL" --resource r -- sh -c "$1"; }
		run 'echo ready; read a; echo "got $a"'
		read b; echo "back $b"
		echo | run 'echo prompt; read a </dev/tty; echo "got $a"'
		"$0" arcs run --url "$URL" --resource r --user ada --threshold 8s -- sh -mc 'sh -c "echo inner; read a"; exit'
		echo "lost $?"; read b; echo "back $b"
		set -m
		run 'echo ready; read a; echo "got $a"; read a'
		echo suspended; read b; fg; echo "code $?"`, h.Binary(t))
	shell.Env = append(shell.Env, "URL="+server.URL+"/default")
	console := h.StartOnTerminal(t, shell)
	screen := bufio.NewReader(console)
	for _, step := range []struct{ await, press string }{
		{"ready", "one\n"}, {"got one", "two\n"}, {"back two", ""},
		{"prompt", "three\n"}, {"got three", ""},
		// This command is a shell that has handed the terminal on to a job when its lease is lost.
		{"inner", ""}, {"lost 76", "again\n"}, {"back again", ""},
		{"ready", "\x1a"}, {"suspended", "\nfour\n"}, {"got four", "\x03"}, {"code 130", ""},
	} {
		for shown := ""; !strings.HasSuffix(shown, step.await+"\r\n"); {
			line, err := screen.ReadString('\n')
			if shown += line; err != nil {
				t.Fatalf("got %q and %v, want %q", shown, err, step.await)
			}
		}
		if step.await == "inner" {
			cli.NewOperator(t, server).Run("end", "ada")
		}
		fmt.Fprint(console, step.press)
	}
	h.Check(t, shell.Wait())
	h.ExpectRows(t, api.Info())
}
