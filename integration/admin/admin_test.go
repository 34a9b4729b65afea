package admin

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
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/streams"
)

func TestStatusListsAndSelects(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, h.Gate("seats 2")+"respond ok")
	h.ExpectMention(t, cli.Squeezed(op.Run("status", "--resource", "seats")), "0 users", "seats 2 0 0 0")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.ExpectLine(t, server, "carol", "dave")
	server.API("/MyApp").Expect(1, h.Begin("alice", ""), h.Bind("alice", "a", "0").WithData("secret"), h.Bind("alice", "b", "3"), h.Begin("idler", ""))

	table := op.Run("status")
	h.ExpectMention(t, cli.Squeezed(table), "default: 2 users, 2 bindings, 2 waiting", "seats 2 2 0 2", "seats bob current",
		"seats dave waiting #2", "myapp: 2 users", "a - 1 0 0", "b 3 1 0 0")
	if strings.Contains(table, "Showing") || strings.Contains(op.Run("status", "--json"), "secret") {
		t.Errorf("a whole list is said to be cut, or Data is shown:\n%s", table)
	}
	op.ExpectMembers([]string{"--application", "MYAPP"}, "alice a current", "alice b current")
	op.ExpectMembers([]string{"--user", "alice"}, "alice seats current", "alice a current", "alice b current")
	op.ExpectMembers([]string{"--user", "dave", "--resource", "seats"}, "dave seats waiting")
	op.ExpectMembers([]string{"--resource", "seats", "--limit", "1"}, "alice seats current", "carol seats waiting")
	op.ExpectMembers([]string{"--resource", "seats", "--skip", "1"}, "bob seats current", "dave seats waiting")
	h.ExpectMention(t, op.Run("status", "--limit", "1", "--pools", "1"), "Showing 2 of 4 holders", "Showing 1 of 2 resources")
	h.ExpectMention(t, op.Run("status", "--user", "alice", "--pools", "1"), "Showing the first 1")
	h.ExpectMention(t, op.Run("status", "--user", "idler"), "holds nothing")
	if got := op.Status("--limit", "1"); !got[0].Cut || got[1].Cut {
		t.Errorf("got %+v, want only the first cut", got)
	}
	op.Fails(cli.ExitNotFound, "no user", "status", "--user", "nobody")
	op.Fails(cli.ExitNotFound, "nobody holds", "status", "--resource", "nothing")
	op.Fails(cli.ExitNotFound, "neither holds", "status", "--user", "bob", "--resource", "a")
}

func TestLookingIsNoActivity(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, h.RefusingGate("seats 1", "threshold 1s")+"respond ok")
	api := server.API("/MyApp")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	api.Expect(1, h.Begin("program", "600"), h.Bind("program", "doc", "1"))
	before := api.Info()
	h.Eventually(t, "alice is overdue while watched", func() bool { return op.Members("--user", "alice")[0].State == "overdue" })
	if idle := op.Members("--user", "alice")[0].Idle; idle < 1 {
		t.Errorf("overdue after %v seconds", idle)
	}
	op.Run("status", "--user", "program")
	op.Run("usage")
	op.Run("export")
	op.Fails(cli.ExitNotFound, "neither holds", "release", "program", "other", "--application", "MyApp")
	h.ExpectUnchanged(t, api, before)

	op.ExpectMembers([]string{"--user", "alice"}, "alice seats overdue")
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.ExpectMention(t, cli.Squeezed(op.Run("status")), "EVICTED", "seats alice")
}

func TestEndAndRelease(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	server, op := cli.StartManaged(t, h.Gate("seats 1")+app.Proxy())
	server.Env = append(server.Env, "SUDO_USER=")
	cut := make(chan h.Reply, 1)
	go func() {
		reply, _ := server.TrySend(h.Visit("alice", "/slow")) // An error leaves no status.
		cut <- reply
	}()
	h.Eventually(t, "the request reaches the app", func() bool { return len(app.Arrivals) > 0 })
	h.ExpectLine(t, server, "bob", "carol", "dave")

	h.ExpectMention(t, op.Run("end", "bob"), "Ended bob", "default")
	h.ExpectMention(t, op.Run("release", "carol", "seats"), "Released carol from seats")
	h.ExpectLine(t, server, "dave")
	op.Run("end", "alice")
	if reply := <-cut; reply.Status != h.Full {
		t.Errorf("the request in flight got %v", reply)
	}
	server.Expect(h.Admitted, h.Visit("dave", "/"))
	op.Run("release", "dave", "seats")
	op.ExpectMembers(nil)
	op.Fails(cli.ExitNotFound, `no user "alice"`, "end", "alice")

	api := server.API("/MyApp")
	api.Expect(1, h.Begin("erin", ""), h.Bind("erin", "a", ""), h.Bind("erin", "b", ""))
	op.Fails(cli.ExitNotFound, "found in the application myapp", "end", "erin")
	op.Fails(cli.ExitNotFound, "found in the application myapp", "release", "erin", "a")
	op.Fails(cli.ExitNotFound, "found in lower case", "end", "Erin", "--application", "MyApp")
	op.Run("release", "erin", "a", "--application", "MyApp")
	op.ExpectMembers(nil, "erin b current")
	op.Run("end", "--application", "myapp", " erin ")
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
	server, op := cli.StartManaged(t, "respond ok")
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
		"give host:port":       {"status", "--address", "http://" + op.Server.AdminAddr},
		"reading config":       {"status", "--config", "missing"},
		"open missing":         {"import", "missing"},
		"read .":               {"import", "."},
		"cannot create":        {"export", filepath.Join("missing", "file")},
		"not a regular file":   {"export", "."},
	} {
		op.Fails(cli.ExitBadInput, words, args...)
	}
	for _, args := range [][]string{{"status"}, {"usage"}, {"export"}, {"end", "alice"}, {"release", "alice", "a"}} {
		op.Fails(cli.ExitNotFound, `unknown application "typo"`, append(args, "--application", "typo")...)
	}
	h.ExpectRows(t, server.API("/default").Info(), "alice|0")
	h.ExpectMention(t, op.Run(), "status", "import", "Exit codes")
}

func TestCommandsFindTheAdminEndpoint(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "arcs") //nolint:usetesting // A socket's path must be short.
	h.Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := "unix/" + filepath.ToSlash(filepath.Join(dir, "admin"))
	config := "{\nadmin " + socket + "|0600\n}\n" + h.Site("arcs_api")
	server := h.Start(t, config)
	op, file := cli.NewOperator(t, server), filepath.Join(dir, "settings.txt")
	h.Check(t, os.WriteFile(file, []byte(config), 0o600))
	server.API("/default").Expect(1, h.Begin("alice", ""))

	op.Fails(cli.ExitUnreachable, "cannot reach", "status")
	h.ExpectMention(t, op.Run("status", "--address", socket), "1 user")
	op.Run("export", "backup", "--address", socket)
	op.Run("end", "alice", "--config", file, "--adapter", "caddyfile")
	server.AwaitLog("forced end", `"client":"unix/`)
	h.ExpectMention(t, op.Run("import", "backup", "--address", socket), "1 user")
}

func TestCommandsWithoutAnArcsEndpoint(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site(`respond "{}"`))
	op := cli.NewOperator(t, server)
	op.Fails(cli.ExitUnreachable, "has no arcs app", "end", "alice")
	op.Fails(cli.ExitUnreachable, "not as the admin endpoint", "end", "alice", "--address", server.Addr)
	op.Fails(cli.ExitUnreachable, "not as the admin endpoint", "status", "--address", h.StartBackend(t, http.NotFoundHandler()))

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer silent.Close()
	for _, args := range [][]string{{"status"}, {"export", "backup"}, {"import", h.Binary(t)}} {
		op.Fails(cli.ExitUnreachable, "was silent", append(args, "--address", silent.Addr().String(), "--timeout", "100ms")...)
	}

	h.Check(t, server.Reload(h.APIConfig))
	h.ExpectMention(t, op.Run("status"), "myapp")
	h.ExpectError(t, server.Reload(h.Global("application Other")+h.Site(h.RefusingGate("seats 1", "application missing"))), "missing")
	if got := op.Status(); len(got) != 2 || got[1].ID != "myapp" {
		t.Errorf("after a failed reload: got %+v", got)
	}
	h.Check(t, server.Reload("{\nadmin "+op.Server.AdminAddr+" {\norigins admin.test\n}\n}\n"+h.Site("arcs_api")))
	h.Eventually(t, "the new endpoint refuses the command", func() bool { return op.ExitCode(op.Command("status").Run()) == cli.ExitRefused })
}

func TestAdminRoutesRefuseSlips(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, "respond ok")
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
		request, err := c.HTTP("http://" + op.Server.AdminAddr + "/arcs/")
		h.Check(t, err)
		response, err := http.DefaultClient.Do(request)
		h.Check(t, err)
		reply, err := h.ReadReply(response)
		response.Body.Close()
		if err != nil || reply.Status != c.status || !strings.HasPrefix(reply.Body, `{"error":`) {
			t.Errorf("%+v: got %v, %v", c, reply, err)
		}
	}
	h.ExpectRows(t, server.API("/default").Info(), "alice|0")
}

func TestHostileNamesStayTextInCommands(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, "respond ok")
	api := server.API("/default")
	names := []string{"=1+1", "+1", "-1", "@SUM(A1)", `a,"b",=1`, "a;=1", "evil\u202egnp", "\u2066x", `"quoted"`, "%s%n&x=1"}
	for _, name := range names {
		api.Expect(1, h.Begin(name, ""), h.Bind(name, name, "2"))
	}
	table, sheet := op.Run("status"), op.Run("usage", "--csv")
	h.ExpectMention(t, table, `"evil\u202egnp"`, `"\"quoted\""`, `a,"b",=1`, "%s%n&x=1")
	_, refusal := op.Expect(cli.ExitBadInput, "status", "--\x1b[2J\u202e")
	printed := []string{table, sheet, refusal, op.Run("status", "--json"), op.Run("usage"), op.Run("usage", "--json")}
	for _, name := range names {
		op.ExpectMembers([]string{"--user", name}, fmt.Sprintf("%s %[1]s current", name))
		printed = append(printed, op.Run("end", "--", name))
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
