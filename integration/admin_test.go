package integration

import (
	"encoding/csv"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestStatusListsAndSelects(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, h.Gate("seats 2")+"respond ok")
	expectMention(t, squeezed(op.run("status", "--resource", "seats")), "0 users", "seats 2 0 0 0")
	server.Expect(admitted, h.Visit("alice", "/"))
	server.Expect(admitted, h.Visit("bob", "/"))
	expectLine(t, server, "carol", "dave")
	server.API("/MyApp").Expect(1, h.Begin("alice", ""), h.Bind("alice", "a", "0").WithData("secret"), h.Bind("alice", "b", "3"), h.Begin("idler", ""))

	table := op.run("status")
	expectMention(t, squeezed(table), "default: 2 users, 2 bindings, 2 waiting", "seats 2 2 0 2", "seats bob current",
		"seats dave waiting #2", "myapp: 2 users", "a - 1 0 0", "b 3 1 0 0")
	if strings.Contains(table, "Showing") || strings.Contains(op.run("status", "--json"), "secret") {
		t.Errorf("a whole list is said to be cut, or Data is shown:\n%s", table)
	}
	op.expectMembers([]string{"--application", "MYAPP"}, "alice a current", "alice b current")
	op.expectMembers([]string{"--user", "alice"}, "alice seats current", "alice a current", "alice b current")
	op.expectMembers([]string{"--user", "dave", "--resource", "seats"}, "dave seats waiting")
	op.expectMembers([]string{"--resource", "seats", "--limit", "1"}, "alice seats current", "carol seats waiting")
	op.expectMembers([]string{"--resource", "seats", "--skip", "1"}, "bob seats current", "dave seats waiting")
	expectMention(t, op.run("status", "--limit", "1", "--pools", "1"), "Showing 2 of 4 holders", "Showing 1 of 2 resources")
	expectMention(t, op.run("status", "--user", "alice", "--pools", "1"), "Showing the first 1")
	expectMention(t, op.run("status", "--user", "idler"), "holds nothing")
	if got := op.status("--limit", "1"); !got[0].Cut || got[1].Cut {
		t.Errorf("got %+v, want only the first cut", got)
	}
	op.fails(exitNotFound, "no user", "status", "--user", "nobody")
	op.fails(exitNotFound, "nobody holds", "status", "--resource", "nothing")
	op.fails(exitNotFound, "neither holds", "status", "--user", "bob", "--resource", "a")
}

func TestLookingIsNoActivity(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, gate("seats 1", "threshold 1s")+"respond ok")
	api := server.API("/MyApp")
	server.Expect(admitted, h.Visit("alice", "/"))
	api.Expect(1, h.Begin("program", "600"), h.Bind("program", "doc", "1"))
	before := api.Info()
	h.Eventually(t, "alice is overdue while watched", func() bool { return op.members("--user", "alice")[0].State == "overdue" })
	if idle := op.members("--user", "alice")[0].Idle; idle < 1 {
		t.Errorf("overdue after %v seconds", idle)
	}
	op.run("status", "--user", "program")
	op.run("usage")
	op.run("export")
	op.fails(exitNotFound, "neither holds", "release", "program", "other", "--application", "MyApp")
	expectUnchanged(t, api, before)

	op.expectMembers([]string{"--user", "alice"}, "alice seats overdue")
	server.Expect(admitted, h.Visit("bob", "/"))
	expectMention(t, squeezed(op.run("status")), "EVICTED", "seats alice")
}

func TestEndAndRelease(t *testing.T) {
	t.Parallel()
	app := newStreamApp(t)
	server, op := startManaged(t, h.Gate("seats 1")+app.proxy())
	server.Env = append(server.Env, "SUDO_USER=")
	cut := make(chan h.Reply, 1)
	go func() {
		reply, _ := server.TrySend(h.Visit("alice", "/slow")) // An error leaves no status.
		cut <- reply
	}()
	h.Eventually(t, "the request reaches the app", func() bool { return len(app.arrivals) > 0 })
	expectLine(t, server, "bob", "carol", "dave")

	expectMention(t, op.run("end", "bob"), "Ended bob", "default")
	expectMention(t, op.run("release", "carol", "seats"), "Released carol from seats")
	expectLine(t, server, "dave")
	op.run("end", "alice")
	if reply := <-cut; reply.Status != full {
		t.Errorf("the request in flight got %v", reply)
	}
	server.Expect(admitted, h.Visit("dave", "/"))
	op.run("release", "dave", "seats")
	op.expectMembers(nil)
	op.fails(exitNotFound, `no user "alice"`, "end", "alice")

	api := server.API("/MyApp")
	api.Expect(1, h.Begin("erin", ""), h.Bind("erin", "a", ""), h.Bind("erin", "b", ""))
	op.fails(exitNotFound, "found in the application myapp", "end", "erin")
	op.fails(exitNotFound, "found in the application myapp", "release", "erin", "a")
	op.fails(exitNotFound, "found in lower case", "end", "Erin", "--application", "MyApp")
	op.run("release", "erin", "a", "--application", "MyApp")
	op.expectMembers(nil, "erin b current")
	op.run("end", "--application", "myapp", " erin ")
	api.Expect(-1, h.CheckIn("erin"))

	me, err := user.Current()
	h.Check(t, err)
	who := []string{`"client":"127.0.0.1:`, `"reported_operator":` + strconv.Quote(me.Username)}
	if ends, releases := server.Log(append(who, "forced end")...), server.Log(append(who, "forced release", `"resource":`)...); len(ends) != 3 || len(releases) != 3 {
		t.Errorf("got %v and %v, want three of each", ends, releases)
	}
}

func TestMisusedCommands(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("alice", ""))
	for words, args := range map[string][]string{
		"unknown command":      {"stats"},
		"unknown flag":         {"status", "--csv"},
		"accepts 1 arg":        {"end", "alice", "bob"},
		"accepts 2 arg":        {"release", "alice"},
		"user is empty":        {"end", ""},
		"application is empty": {"end", "alice", "--application", ""},
		"control character":    {"end", "a\x1b[2Jb"},
		"from 0 to 1000":       {"status", "--limit", "1001"},
		"give 1h or 5m":        {"usage", "--step", "1d"},
		"give a duration":      {"usage", "--since", "yesterday"},
		"not both":             {"usage", "--csv", "--json"},
		"give host:port":       {"status", "--address", "http://" + op.adminAddress()},
		"reading config":       {"status", "--config", "missing"},
		"open missing":         {"import", "missing"},
		"read .":               {"import", "."},
		"cannot create":        {"export", filepath.Join("missing", "file")},
		"not a regular file":   {"export", "."},
	} {
		op.fails(exitBadInput, words, args...)
	}
	for _, args := range [][]string{{"status"}, {"usage"}, {"export"}, {"end", "alice"}, {"release", "alice", "a"}} {
		op.fails(exitNotFound, `unknown application "typo"`, append(args, "--application", "typo")...)
	}
	expectRows(t, server.API("/default").Info(), "alice|0")
	expectMention(t, op.run(), "status", "import", "Exit codes")
}

func TestCommandsFindTheAdminEndpoint(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "arcs") //nolint:usetesting // A socket's path must be short.
	h.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := "unix/" + filepath.ToSlash(filepath.Join(dir, "admin"))
	config := "{\nadmin " + socket + "|0600\n}\n" + h.Site("arcs_api")
	server := h.Start(t, config)
	op, file := operator{t: t, server: server}, filepath.Join(dir, "settings.txt")
	h.Check(t, os.WriteFile(file, []byte(config), 0o600))
	server.API("/default").Expect(1, h.Begin("alice", ""))

	op.fails(exitUnreachable, "cannot reach", "status")
	expectMention(t, op.run("status", "--address", socket), "1 user")
	op.run("export", "backup", "--address", socket)
	op.run("end", "alice", "--config", file, "--adapter", "caddyfile")
	server.AwaitLog("forced end", `"client":"unix/`)
	expectMention(t, op.run("import", "backup", "--address", socket), "1 user")
}

func TestCommandsWithoutAnArcsEndpoint(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site(`respond "{}"`))
	op := operator{t: t, server: server}
	op.fails(exitUnreachable, "has no arcs app", "end", "alice")
	op.fails(exitUnreachable, "not as the admin endpoint", "end", "alice", "--address", server.Addr)
	op.fails(exitUnreachable, "not as the admin endpoint", "status", "--address", startBackend(t, http.NotFoundHandler()))

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer silent.Close()
	for _, args := range [][]string{{"status"}, {"export", "backup"}, {"import", h.Binary(t)}} {
		op.fails(exitUnreachable, "was silent", append(args, "--address", silent.Addr().String(), "--timeout", "100ms")...)
	}

	h.Check(t, server.Reload(apiConfig))
	expectMention(t, op.run("status"), "myapp")
	expectError(t, server.Reload(h.Global("application Other")+h.Site(gate("seats 1", "application missing"))), "missing")
	if got := op.status(); len(got) != 2 || got[1].ID != "myapp" {
		t.Errorf("after a failed reload: got %+v", got)
	}
	h.Check(t, server.Reload("{\nadmin "+op.adminAddress()+" {\norigins admin.test\n}\n}\n"+h.Site("arcs_api")))
	h.Eventually(t, "the new endpoint refuses the command", func() bool { return op.exitCode(op.command("status").Run()) == exitRefused })
}

func TestAdminRoutesRefuseSlips(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, "respond ok")
	server.API("/default").Expect(1, h.Begin("alice", ""))
	for _, c := range []struct {
		status int
		h.Request
	}{
		{http.StatusMethodNotAllowed, h.Request{Path: "end?user=alice"}},
		{http.StatusBadRequest, h.Request{Method: http.MethodPost, Path: "end?user=alice&app=MyApp"}},
		{http.StatusBadRequest, h.Request{Method: http.MethodPost, Path: "end?user=alice&user=bob"}},
		{http.StatusBadRequest, h.Request{Method: http.MethodPost, Path: "release?user=alice"}},
		{http.StatusForbidden, h.Request{Method: http.MethodPost, Path: "end?user=alice"}.With("Origin", server.URL)},
		{http.StatusNotFound, h.Request{Path: "nothing"}},
	} {
		request, err := c.HTTP("http://" + op.adminAddress() + "/arcs/")
		h.Check(t, err)
		response, err := http.DefaultClient.Do(request)
		h.Check(t, err)
		reply, err := h.ReadReply(response)
		response.Body.Close()
		if err != nil || reply.Status != c.status || !strings.HasPrefix(reply.Body, `{"error":`) {
			t.Errorf("%+v: got %v, %v", c, reply, err)
		}
	}
	expectRows(t, server.API("/default").Info(), "alice|0")
}

func TestHostileNamesStayTextInCommands(t *testing.T) {
	t.Parallel()
	server, op := startManaged(t, "respond ok")
	api := server.API("/default")
	names := []string{"=1+1", "+1", "-1", "@SUM(A1)", `a,"b",=1`, "a;=1", "evil\u202egnp", "\u2066x", `"quoted"`, "%s%n&x=1"}
	for _, name := range names {
		api.Expect(1, h.Begin(name, ""), h.Bind(name, name, "2"))
	}
	table, sheet := op.run("status"), op.run("usage", "--csv")
	expectMention(t, table, `"evil\u202egnp"`, `"\"quoted\""`, `a,"b",=1`, "%s%n&x=1")
	_, refusal := op.expect(exitBadInput, "status", "--\x1b[2J\u202e")
	printed := []string{table, sheet, refusal, op.run("status", "--json"), op.run("usage"), op.run("usage", "--json")}
	for _, name := range names {
		op.expectMembers([]string{"--user", name}, fmt.Sprintf("%s %[1]s current", name))
		printed = append(printed, op.run("end", "--", name))
	}
	for _, text := range printed {
		if strings.ContainsAny(text, "\x1b\u202e\u2066") {
			t.Errorf("a control character in %q", text)
		}
	}
	for _, separator := range ",;" {
		reader := csv.NewReader(strings.NewReader(sheet))
		reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = separator, true, -1
		rows, err := reader.ReadAll()
		if err != nil || len(rows) <= len(names) {
			t.Fatalf("got %q, %v", rows, err)
		}
		for _, row := range rows {
			for _, cell := range row {
				if strings.IndexAny(cell, "=+-@") == 0 {
					t.Errorf("the cell %q is a formula", cell)
				}
			}
		}
	}
}
