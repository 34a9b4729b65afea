package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

func startWithOptions(t *testing.T, options, directives string) (*h.Server, cli.Operator) {
	t.Helper()
	server := h.Start(t, h.Global("application default {\n"+options+"\n}")+h.SiteWithAPI(directives))
	return server, cli.NewOperator(t, server)
}

func TestOneRuleSaysWhichCapacityIsInForce(t *testing.T) {
	t.Parallel()
	server, op := startWithOptions(t, "pool cad 2", h.RefusingGate("seats 9", "schedule Europe/Berlin {", "mon-sun 00:00-24:00 1", "}")+"respond ok")
	api := server.API("/default")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.Expect(h.Full, h.Visit("bob", "/"))
	api.Expect(1, h.Begin("a", ""), h.Begin("b", ""), h.Begin("c", ""), h.Bind("a", "cad", ""), h.Bind("b", "cad", "0"), h.Bind("a", "licence", "20"))
	api.Expect(0, h.Bind("c", "cad", "50"), h.Bind("c", "seats", "50"), h.Bind("c", "licence", ""))
	h.ExpectMention(t, cli.Squeezed(op.Run("status")), "seats 1 1 0 0 schedule", "cad 2 2 0 0 config", "licence 20 1 0 0 callers")

	h.ExpectMention(t, op.Run("set", "seats", "3", "--for", "2H"), "Set the capacity of seats", "capacity 3")
	server.AwaitLog("capacity overridden", `"capacity":3`, `"for":"2h0m0s"`, "reported_operator")
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	api.Expect(1, h.Bind("c", "seats", ""))
	server.Expect(h.Full, h.Visit("carol", "/"))
	h.ExpectMention(t, cli.Squeezed(op.Run("status")), "seats 3 3 0 0 override", "override seats")
	op.Run("reset", "seats")
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	h.ExpectMention(t, cli.Squeezed(op.Run("status")), "seats 1 3 0 0 schedule")
}

func TestPausesAndBansAreExplainedAtTheGate(t *testing.T) {
	t.Parallel()
	server, op := startWithOptions(t, "", h.Gate("/free seats 9", "when_full allow")+h.Gate("seats 9", "fail_open")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	op.Run("pause", "seats", "--message", "Back at <b>noon</b>.\r\n")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.ExpectMention(t, server.Expect(h.Full, h.Visit("bob", "/").With("Accept", "text/html")).Body, "Nobody new", "Back at &lt;b&gt;noon&lt;/b&gt;.<")
	h.ExpectMention(t, server.Expect(h.Full, h.Visit("bob", "/")).Body, "Back at <b>noon</b>. You are number 1")
	op.Run("reset", "seats")

	op.Run("ban", "alice", "--for", "7d")
	server.AwaitLog("user banned", `"user":"alice"`)
	for _, visit := range []h.Request{h.Visit("alice", "/"), h.Visit("alice", "/free"), h.Action("wait", h.Visit("alice", "/"))} {
		h.ExpectStanding(t, server.Expect(http.StatusForbidden, h.AsJSON(visit)), "banned", 0)
	}
	server.API("/default").Expect(0, h.Begin("alice", ""))
	h.ExpectMention(t, cli.Squeezed(op.Run("status", "--user", "alice")), "ban alice")
	op.Run("unban", "alice")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
}

func TestBadOrdersChangeNothing(t *testing.T) {
	t.Parallel()
	_, op := startWithOptions(t, "", h.Gate("seats 2", "fold_case")+h.Gate("/doc/* doc:{path.1} 1")+"respond ok")
	before := op.Run("status", "--json")
	op.Fails(cli.ExitNotFound, "declare it with a `pool` line", "set", "seets", "3")
	op.Fails(cli.ExitBadInput, "name one of them", "pause", "doc:{http.request.uri.path.1}")
	op.Fails(cli.ExitBadInput, "a whole number from 0", "set", "seats", "2.5")
	op.Fails(cli.ExitBadInput, "such as 30m", "pause", "seats", "--for", "10")
	op.Fails(cli.ExitBadInput, "control character", "pause", "seats", "--message", "\x1b[2J")
	op.Fails(cli.ExitBadInput, `write "alice"`, "ban", "Alice")
	op.Fails(cli.ExitNotFound, "is not banned", "unban", "alice")
	op.Fails(cli.ExitNotFound, "no override or pause", "reset", "seats")
	op.Fails(cli.ExitNotFound, "add `ledger`", "usage", "--by", "user")
	op.Fails(cli.ExitBadInput, "give user or group", "usage", "--by", "team")
	if after := op.Run("status", "--json"); after != before {
		t.Errorf("the status changed to %s", after)
	}
	op.Run("pause", "doc:plan")
}

func TestRemovedWaitersAreOutAndAreTold(t *testing.T) {
	t.Parallel()
	server, op := startWithOptions(t, "", h.Gate("seats 1")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	server.API("/default").Expect(1, h.Begin("program", ""))
	bound := make(chan h.Reply, 1)
	go func() {
		reply, _ := server.TrySend(h.PostJSON("/default", `{"Method":"Bind","UserID":"program","ResourceID":"seats","Wait":50}`))
		bound <- reply
	}()
	cli.AwaitQueued(t, server, "program", true)
	op.Run("release", "program", "seats")
	if reply := <-bound; reply.Status != http.StatusGone || !strings.Contains(reply.Body, "removed this user from the queue") {
		t.Errorf("the Bind got %v", reply)
	}
	op.ExpectMembers(nil, "alice seats current")
}

func TestTheLedgerKeepsNamesButNoVisitors(t *testing.T) {
	t.Parallel()
	server, op := startWithOptions(t, "ledger", h.Gate("/app seats 5", "group {header.X-Group}")+"arcs_gate /shop shop 5 {\nuser {arcs.visitor}\n}\n"+
		"arcs_gate /network shop-by-network 5 {\nuser {http.request.remote.host/24,64}\n}\nrespond ok")
	server.Expect(h.Admitted, h.Request{Path: "/network"})
	server.Expect(h.Admitted, h.Visit("alice", "/app").With("X-Group", "=design"))
	server.Expect(h.Admitted, h.Visit("bob", "/app").With("X-Group", "=design"))
	server.Expect(h.Admitted, h.Visit("carol", "/app"))
	server.Expect(h.Admitted, h.WithVisitorCookie(t, server, h.Request{Path: "/shop"}))
	server.Kill()
	server.Start()
	table := cli.Squeezed(op.Run("usage", "--by", "user", "--step", "day"))
	h.ExpectMention(t, table, "alice =design seats", "carol - seats")
	if strings.Contains(table, "shop") {
		t.Errorf("a visitor is in the ledger: %s", table)
	}
	h.ExpectMention(t, op.Run("usage", "--by", "Group", "--csv"), "period,group,resource,hours,sessions", ",'=design,seats,", ",2,0,0,default,false")
}

func TestAlertsAreOnePlainSentence(t *testing.T) {
	t.Parallel()
	texts := make(chan string, 10)
	chat := h.StartBackend(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body map[string]string
		err := json.NewDecoder(r.Body).Decode(&body)
		texts <- fmt.Sprint(body, err)
	}))
	server, op := startWithOptions(t, "alert http://"+chat+"/hook 1s", h.Gate("{query.room} 0")+"respond ok")
	server.Expect(h.Full, h.Visit("bob", "/?room=%3C!channel%3E"))
	h.Eventually(t, "the alert comes", func() bool { return len(texts) > 0 })
	h.ExpectMention(t, <-texts, "map[text:Someone has waited 1 second for `&lt;!channel&gt;`, with 1 in the queue.] <nil>")
	op.Run("end", "bob")
	h.Eventually(t, "the queue clears", func() bool { return len(texts) > 0 })
	h.ExpectMention(t, <-texts, "map[text:The queue for `&lt;!channel&gt;` has cleared.]")
}

func TestTheDashboardLetsInAdminsOfAnyLogin(t *testing.T) {
	t.Parallel()
	login := h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Remote-User", r.Header.Get("Session")) }))
	server := h.New(t, h.Site("forward_auth "+login+" {\nuri /\ncopy_headers Remote-User\n}\narcs_dashboard {\nuser {header.Remote-User}\nadmins {env.ADMIN}\n}"))
	server.Env = append(server.Env, "ADMIN=root")
	server.Start()
	server.Expect(http.StatusForbidden, h.Request{Path: "/"}.With("Session", "alice"))
	server.Expect(http.StatusForbidden, h.Request{Path: "/"}.With("Remote-User", "root"))
	server.Expect(http.StatusNoContent, forced("/", "ban", "eve", "").With("Session", "root"))
	// The documented log of leases includes only the logger arcs.
	server.AwaitLog("user banned", `"logger":"arcs"`, `"admin":"root"`, `"via":"dashboard"`)
	h.ExpectMention(t, cli.Squeezed(cli.NewOperator(t, server).Run("status")), "ban eve root")
}
