package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// forced is the request that the dashboard at path makes for an action.
func forced(path, action, user, resource string) h.Request {
	form := url.Values{"action": {action}, "application": {"default"}, "user": {user}, "resource": {resource}}
	return h.Request{Method: http.MethodPost, Path: path, Body: form.Encode()}.With("Content-Type", "application/x-www-form-urlencoded")
}

func discarding(path, job string) h.Request {
	request := forced(path, "discard", "", "")
	request.Body += "&job=" + url.QueryEscape(job)
	return request
}

func TestDashboardLogsWhoActed(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.BasicAuth(t, "root")+"arcs_dashboard {\nadmins root\n}")
	api.Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", ""), h.Bind("alice", "cad", ""))
	asRoot := func(r h.Request) h.Request {
		return r.With("Authorization", h.SignedIn("root").Header["Authorization"])
	}

	server.Expect(http.StatusNoContent, asRoot(forced("/", "release", "alice", "doc")))
	h.ExpectHolders(t, api.Info(), "doc")
	h.ExpectHolders(t, api.Info(), "cad", "alice")
	server.Expect(http.StatusNoContent, asRoot(forced("/", "end", "alice", "")))
	h.ExpectRows(t, api.Info())
	for _, message := range []string{"forced release", "forced end"} {
		server.AwaitLog(message, `"admin":"root"`, `"client_ip":"127.0.0.1"`, `"user":"alice"`)
	}

	saveState(api, "doc", "private words")
	api.Succeed("Submit", "JobID", "scan", "ChunkCount", "2")
	h.ExpectMention(t, server.Expect(http.StatusOK, asRoot(h.Request{Path: "/?data=state&application=default&resource=doc"})).Body, "private words")
	for _, request := range []h.Request{forced("/", "delete", "", "doc"), discarding("/", "scan")} {
		server.Expect(http.StatusNoContent, asRoot(request))
		server.Expect(http.StatusNotFound, asRoot(request))
	}
	for message, subject := range map[string]string{"state read": `"resource":"doc"`, "forced delete": `"resource":"doc"`, "forced discard": `"job":"scan"`} {
		server.AwaitLog(message, `"admin":"root"`, subject)
	}
	if logged := server.Log("private words"); len(logged) > 0 {
		t.Errorf("the state is in the log: %v", logged)
	}
}

func TestDashboardRefusesBadRequests(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, "arcs_dashboard")
	api.Expect(1, h.Begin("alice", ""), h.Bind("alice", "doc", ""))
	before := api.Info()
	for _, c := range []struct {
		request h.Request
		status  int
		cause   string
	}{
		{h.Request{Path: "/?data=other"}, http.StatusBadRequest, "other"},
		{h.Request{Path: "/?data=live&current=-1"}, http.StatusBadRequest, "page"},
		{h.Request{Path: "/?data=live&application=nope"}, http.StatusNotFound, "nope"},
		{h.Request{Path: "/?data=search&application=default&text=+"}, http.StatusBadRequest, "text"},
		{h.Request{Path: "/?data=history&application=default&range=1y"}, http.StatusBadRequest, "range"},
		{h.Request{Method: http.MethodDelete, Path: "/"}, http.StatusMethodNotAllowed, "POST"},
		{h.Request{Path: "/?data=state&application=default"}, http.StatusBadRequest, "resource"},
		{h.Request{Path: "/?data=state&application=default&resource=doc"}, http.StatusNotFound, "no saved state"},
		{discarding("/", ""), http.StatusBadRequest, "job"},
		{forced("/", "evict", "alice", "doc"), http.StatusBadRequest, "evict"},
		{forced("/", "release", "alice", ""), http.StatusBadRequest, "resource"},
		{forced("/", "release", "alice", "other"), http.StatusNotFound, "other"},
		{forced("/", "end", fmt.Sprintf("%20000s", "alice"), ""), http.StatusBadRequest, "too large"},
	} {
		h.ExpectMention(t, server.Expect(c.status, c.request).Body, c.cause)
	}
	h.ExpectUnchanged(t, api, before)
}

func TestDashboardRepliesAreBounded(t *testing.T) {
	t.Parallel()
	const users = 110
	server, api := h.StartSite(t, "arcs_dashboard")
	for i := range users {
		user := fmt.Sprint("user-", i)
		api.Expect(1, h.Begin(user, ""), h.Bind(user, "crowd", "0"), h.Bind(user, "own-"+user, ""))
	}
	var reply struct {
		Application  struct{ Pools []struct{} }
		Pool         struct{ Members []struct{} }
		Pages        struct{ Current int }
		Users, Pools []struct{}
		More         bool
	}
	read := func(query string) {
		t.Helper()
		h.Check(t, json.Unmarshal([]byte(server.Expect(http.StatusOK, h.Request{Path: "/?application=default&" + query}).Body), &reply))
	}
	read("data=live&resource=crowd")
	read("data=search&text=USER")
	if len(reply.Application.Pools) != 100 || len(reply.Pool.Members) != 20 || len(reply.Users) != 25 || len(reply.Pools) != 25 || !reply.More {
		t.Errorf("got %+v", reply)
	}
	read("data=live&resource=crowd&current=9000000000000000000")
	if reply.Pages.Current != 5 || len(reply.Pool.Members) != 10 {
		t.Errorf("past the last page, got the page %d with %d holders", reply.Pages.Current, len(reply.Pool.Members))
	}
}

func TestLookingAtTheDashboardIsNoActivity(t *testing.T) {
	t.Parallel()
	const threshold = time.Second
	server, api := h.StartSite(t, "arcs_dashboard /seats\n"+h.RefusingGate("seats 1", "threshold "+threshold.String()))
	look := func(user string) {
		for _, query := range []string{"", "data=live", "data=search&text=" + user, "data=history&range=2d&resource=seats", "data=csv&range=2d"} {
			server.Expect(http.StatusOK, h.Visit(user, "/seats?application=default&"+query))
		}
	}
	api.Expect(1, h.Begin("program", "600"), h.Bind("program", "seats-of-api", ""))
	before := api.Info()
	look("program")
	h.ExpectUnchanged(t, api, before)

	began := time.Now()
	server.Expect(h.Admitted, h.Visit("alice", "/"))
	h.AwaitEviction(t, began, threshold, func() bool {
		look("alice")
		return h.Enters(t, server, "bob")
	})
}
