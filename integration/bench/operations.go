package main

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// operationCases times whatever handles a whole state, and each command, in a small
// state and a large one. A command's time includes starting the binary.
func operationCases(s *session, o options) (cases []*benchCase) {
	few, many := operations(s, fewHolders), operations(s, o.holders)
	for i := range few {
		cases = append(cases, against(few[i], many[i])...)
	}
	return cases
}

func operations(s *session, holders int) (cases []*benchCase) {
	// A reload or a restart would close the connections of the other cases.
	c, restarted := s.startCrowd(holders), s.startCrowd(holders)
	for _, p := range []harness.Protocol{harness.Basic, harness.SOAP11, jsonProtocol} {
		cases = append(cases, c.load(c.named("full Info, "+p.Name), 1, 1, c.everyone(p, "")))
	}
	cases = append(cases, c.load(c.named("Info of the resource"), 1, 1, c.everyone(harness.Basic, "crowd")))

	run := func(server *harness.Server, want string, args ...string) {
		if output, err := server.Run(args...); err != nil || !strings.Contains(output, want) {
			s.Fatalf("caddy %v: want %q, got %.400q: %v", args, want, output, err)
		}
	}
	command := func(name string, before func(), want string, args ...string) *benchCase {
		return c.newCase(c.named("caddy "+name), action{before, func() { run(c.caddy, want, append(strings.Fields(name), args...)...) }})
	}
	hold := func() { c.api.Expect(1, harness.Begin("stuck", threshold), harness.Bind("stuck", "file", "")) }
	backup := filepath.Join(c.caddy.Dir, "backup.arcs")
	run(c.caddy, "", "arcs", "export", backup)
	var empty service
	return append(cases,
		command("version", nil, "v2"),
		command("arcs status", nil, "crowd"),
		command("arcs status --json", nil, `"crowd"`),
		command("arcs status --user", nil, "crowd", userName(holders-1)),
		command("arcs usage", nil, "crowd"),
		command("arcs why", nil, "crowd", userName(holders-1)),
		command("arcs set", nil, "Set", "crowd", strconv.Itoa(2*holders)),
		command("arcs pause", nil, "Paused", "crowd"),
		command("arcs ban", nil, "Banned", "stranger"),
		command("arcs end", hold, "Ended", "stuck"),
		command("arcs release", hold, "Released", "stuck", "file"),
		command("arcs run", nil, "v2", "--url", c.caddy.URL+"/default", "--resource", "job", "--", s.built("caddy"), "version"),
		command("arcs export", nil, "", backup),
		&benchCase{name: c.named("caddy arcs import"), clients: []client{action{func() {
			if empty.caddy != nil {
				empty.caddy.Kill()
			}
			empty = s.startCaddy(c.config)
		}, func() { run(empty.caddy, "", "arcs", "import", backup) }}}},
		c.newCase(c.named("snapshot"), c.snapshot()),
		&benchCase{name: c.named("caddy reload"), clients: []client{action{nil, func() { harness.Check(s, restarted.caddy.Reload(c.config)) }}}},
		restarted.restart())
}
