package admin

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

// awkwardState has the kinds of control character that the API lets through.
const awkwardState = " one\r\n\t\u009b2J\x7f\u202e<b>é \r"

// saveState leaves a resource with this state, and no holder.
func saveState(api h.API, resource, state string, more ...string) {
	api.Expect(1, h.Begin("saver", ""), h.Bind("saver", resource, ""))
	api.Succeed("Save", append([]string{"UserID", "saver", "ResourceID", resource, "State", state}, more...)...)
	api.Expect(1, h.End("saver"))
}

// startScan submits a job of 10 chunks: 0 and 1 are closed, 2 has failed, and
// the worker holds 3 to 5.
func startScan(api h.API) {
	api.Succeed("Submit", "JobID", "scan", "ChunkCount", "10", "Attempts", "1", "Experiment", "survey")
	api.Expect(1, h.Begin("worker", ""))
	for range 6 {
		api.Succeed("Claim", "UserID", "worker", "JobID", "scan")
	}
	for n, outcome := range []string{"close", "close", "fail"} {
		api.Succeed("Finish", "UserID", "worker", "ResourceID", fmt.Sprint("scan/", n), "Outcome", outcome)
	}
}

func TestStatusShowsJobs(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, "respond ok")
	if text := strings.ToLower(op.Run("status") + op.Run("status", "--json")); strings.Contains(text, "job") || strings.Contains(text, "saved") {
		t.Errorf("with no job and no state, got\n%s", text)
	}
	api := server.API("/MyApp")
	startScan(api)
	api.Succeed("Submit", "JobID", "evil\u202egnp", "ChunkCount", "1")
	// The last three come after the chunks, and have no usage history to put them first.
	api.Expect(1, h.Begin("editor", ""))
	var locks []string
	for i := range 23 {
		api.Expect(1, h.Bind("editor", fmt.Sprintf("doc%02d", i), "1"))
		locks = append(locks, fmt.Sprintf("editor doc%02d current", i))
	}
	op.ExpectMembers([]string{"--pools", "23"}, locks...)
	op.ExpectMembers([]string{"--job", "scan"}, "worker scan/3 current", "worker scan/4 current", "worker scan/5 current")

	table := op.Run("status")
	h.ExpectMention(t, cli.Squeezed(table), "26 bindings, 0 waiting, 2 jobs", "CLOSED FAILED RUNNING PENDING", "scan 10 2 1 3 4 survey", `"evil\u202egnp" 1 0 0 0 1 -`)
	if strings.Contains(table, "Showing") || strings.Contains(table, "scan/") {
		t.Errorf("chunks count as resources:\n%s", table)
	}
	h.ExpectMention(t, op.Run("status", "--pools", "1"), "Showing 1 of 2 jobs", "Showing 1 of 23 resources")
	h.ExpectMention(t, op.Run("status", "--job", "scan", "--pools", "2"), "Showing 2 of 3 running chunks")
	h.ExpectMention(t, cli.Squeezed(op.Run("status", "--json")), `"job_count": 2`, `"chunk_count": 10, "pending": 4, "running": 3, "closed": 2, "failed": 1`)
	op.Fails(cli.ExitNotFound, `no job "other"`, "status", "--job", "other")
	op.Fails(cli.ExitBadInput, "name only the job", "status", "--job", "scan", "--user", "worker")

	api.Succeed("Save", "UserID", "worker", "ResourceID", "scan/3", "State", "half")
	op.Fails(cli.ExitNotFound, "found in the application myapp", "discard", "scan")
	h.ExpectMention(t, op.Run("discard", "scan", "--application", "MyApp"), "Discarded scan")
	op.Fails(cli.ExitNotFound, `no job "scan"`, "discard", "scan", "--application", "MyApp")
	op.ExpectMembers([]string{"--user", "worker"})
	h.ExpectMention(t, op.Run("state", "list"), "No saved state")
	server.AwaitLog("forced discard", `"job":"scan"`, `"client":"127.0.0.1:`)
}

func TestOperatorsSeeAndDeleteSavedState(t *testing.T) {
	t.Parallel()
	server, op := cli.StartManaged(t, "respond ok")
	api, began := server.API("/default"), time.Now().Add(-time.Second)
	saveState(api, "doc:a", "private words", "Savepoint", "first")
	saveState(api, "doc:a", awkwardState)
	for _, resource := range []string{"doc:b", "doc:c", "cad", "sheet"} {
		saveState(api, resource, "x")
	}
	saveState(server.API("/MyApp"), "plan", "x")

	table := op.Run("state", "list")
	h.ExpectMention(t, cli.Squeezed(table), fmt.Sprintf("doc:a - %d B", len(awkwardState)), "doc:a first 13 B", "myapp", "plan - 1 B")
	h.ExpectMention(t, op.Run("state", "list", "--limit", "1"), "--after")
	var paged []string
	for args, more := []string{}, true; more; {
		var list struct {
			Applications []struct {
				Next  string
				Saved []struct {
					Resource string
					Time     time.Time
				}
			}
		}
		text := op.Run(append([]string{"state", "list", "--json", "--prefix", "doc:", "--limit", "2"}, args...)...)
		h.Check(t, json.Unmarshal([]byte(text), &list))
		page := list.Applications[0]
		for _, saved := range page.Saved {
			if paged = append(paged, saved.Resource); saved.Time.Before(began) {
				t.Errorf("%s was saved at %v", saved.Resource, saved.Time)
			}
		}
		table, args, more = table+text, []string{"--after", page.Next}, page.Next != ""
	}
	if !slices.Equal(paged, []string{"doc:a", "doc:b", "doc:c"}) {
		t.Errorf("the pages have %q", paged)
	}

	if current, first := op.Run("state", "show", "doc:a"), op.Run("state", "show", "doc:a", "--savepoint", "first"); current != awkwardState || first != "private words" {
		t.Errorf("a pipe got %q and %q", current, first)
	}
	op.Fails(cli.ExitNotFound, `no savepoint "second"`, "state", "show", "doc:a", "--savepoint", "second")
	op.Fails(cli.ExitNotFound, "found in the application myapp", "state", "show", "plan")
	op.Fails(cli.ExitNotFound, "found in the application myapp", "state", "delete", "plan")
	op.Fails(cli.ExitBadInput, "from 1 to 1000", "state", "list", "--limit", "0")
	op.Fails(cli.ExitBadInput, "unknown command", "state", "remove")
	op.Fails(cli.ExitBadInput, "unknown flag", "state", "delete", "doc:a", "--savepoint", "first")

	api.Expect(1, h.Begin("editor", ""), h.Bind("editor", "doc:a", ""))
	h.ExpectMention(t, op.Run("state", "delete", "doc:a"), "Deleted the state of doc:a")
	op.Fails(cli.ExitNotFound, "no saved state", "state", "delete", "doc:a")
	if loaded := api.Succeed("Load", "UserID", "editor", "ResourceID", "doc:a", "Savepoint", "first"); loaded != "1" {
		t.Errorf("the holder still loads %q", loaded)
	}
	h.ExpectMention(t, op.Run("status"), "4 resources with saved state")
	server.AwaitLog("state read", `"savepoint":"first"`, `"client":"127.0.0.1:`)
	server.AwaitLog("forced delete", `"resource":"doc:a"`, `"reported_operator":`)
	if strings.Contains(table+server.Output(), "private words") {
		t.Error("a list or the log has the text of a state")
	}
}

func TestAWorkerResumesAfterExportAndImport(t *testing.T) {
	t.Parallel()
	old, source := cli.StartManaged(t, "respond ok")
	api := old.API("/MyApp")
	startScan(api)
	api.Succeed("Save", "UserID", "worker", "ResourceID", "scan/3", "State", "offset 100", "Savepoint", "early")
	api.Succeed("Save", "UserID", "worker", "ResourceID", "scan/3", "State", awkwardState)
	api.Succeed("Finish", "UserID", "worker", "ResourceID", "scan/3", "Outcome", "suspend")
	saveState(api, "doc", "draft")
	progress := api.Succeed("Progress", "JobID", "scan")

	const summary = "myapp: 1 user, 2 bindings, 0 waiting, 1 job, 2 resources with saved state\n"
	export, exported := source.Expect(cli.ExitDone, "export")
	h.ExpectMention(t, exported, summary)
	api.Succeed("Claim", "UserID", "worker", "JobID", "scan")
	laterFence := source.Members("--resource", "scan/3")[0].Fence

	fresh, target := cli.StartManaged(t, "respond ok")
	h.ExpectMention(t, target.Reading(strings.NewReader(export)).Run("import"), summary)
	api = fresh.API("/MyApp")
	if got := api.Succeed("Progress", "JobID", "scan"); got != progress {
		t.Errorf("the progress is %q, want %q", got, progress)
	}
	api.Expect(1, h.Begin("successor", ""))
	claimed := api.Succeed("Claim", "UserID", "successor", "JobID", "scan")
	h.ExpectMention(t, claimed, "\r\nscan/3\r\n", "\r\nearly\r\n"+awkwardState)
	fence := target.Members("--resource", "scan/3")[0].Fence
	if fence <= laterFence {
		t.Errorf("got the fence %d, though the old store gave %d", fence, laterFence)
	}
	api.Succeed("Finish", "UserID", "successor", "ResourceID", "scan/3", "Outcome", "close", "Fence", fmt.Sprint(fence))
	api.Succeed("Finish", "UserID", "worker", "ResourceID", "scan/4", "Outcome", "close")
	h.ExpectMention(t, cli.Squeezed(target.Run("status")), "scan 10 4 1 1 4", "1 resource with saved state")
}
