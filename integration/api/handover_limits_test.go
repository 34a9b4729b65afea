package api

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// listOf makes a JSON array.
func listOf(count int, element func(n int) string) string {
	elements := make([]string, count)
	for n := range elements {
		elements[n] = element(n)
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func privateText(bytes int) string { return "private-" + strings.Repeat("x", bytes-len("private-")) }

// largestChunks fills the limit on descriptions, and passes it by the given bytes.
func largestChunks(over int) string {
	return listOf(224, func(n int) string { return `{"Location":"` + privateText(4080+over*(n/223)) + `"}` })
}

func requiredNames(count, bytes int) string {
	return listOf(count, func(n int) string { return fmt.Sprintf(`"%0*d"`, bytes, n) })
}

// fill sends calls as one array, and requires the same results of each.
func (c wireClient) fill(count int, result string, call func(n int) string) {
	c.t.Helper()
	c.protocol = wireJSON
	reply := c.server.Send(h.PostJSON("/default", listOf(count, func(n int) string { return c.request(call(n)).Body })))
	c.compare(call(0), reply.Body, listOf(count, func(int) string { return result }))
}

func TestHandoverLimits(t *testing.T) {
	t.Parallel()
	c := startWithClaimedChunk(t, h.APIConfig)
	const chunk, submit, one, zero = "|UserID=ann|ResourceID=j/0", "Submit|JobID=new|ChunkCount=", `{"Success":1}`, `{"Success":0}`
	c.fill(32, one, func(n int) string { return fmt.Sprint("Save", chunk, "|State=", n, "|Savepoint=p", n) })
	c.fill(10, one, func(n int) string { return fmt.Sprint("Begin|UserID=u", n) })
	c.fill(1000, zero, func(n int) string { return fmt.Sprint("Ask|UserID=cy|ToUserID=u", n%10, "|Text=", n) })
	c.expect("Ask|UserID=ann|ToUserID=ben|Text="+privateText(16<<10), "Success=0")
	for batch := range 11 {
		c.fill(909, one, func(n int) string { return fmt.Sprint("Submit|ChunkCount=2000000|Attempts=1000|JobID=", batch, "-", n) })
	}
	everything := func() string {
		return c.try("Load"+chunk) + c.try("Load"+chunk+"|Savepoint=p0") + c.try("Progress|JobID=j") + c.try("Progress|JobID=new") +
			c.try("Requests|UserID=ben") + c.try("Requests|UserID=u0")
	}
	before := everything()
	h.ExpectMention(t, before, "LastSavepoint=p31|State=31", "Running=1", "RequestID=1001")

	const bad, large, total = http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusInsufficientStorage
	for _, limit := range []struct {
		status        int
		mention, call string
	}{
		{large, "16384", "Ask|UserID=ann|ToUserID=ben|Text=" + privateText(16<<10+1)},
		{large, "16384", "Reply|UserID=ben|RequestID=1001|Text=" + privateText(16<<10+1)},
		{large, "262144", "Save" + chunk + "|State=" + privateText(256<<10+1)},
		{large, "1024", "Save" + chunk + "|State=a|Savepoint=" + privateText(1025)},
		{large, "16384", "Finish" + chunk + "|Outcome=fail|Error=" + privateText(16<<10+1)},
		{large, "16384", "Finish" + chunk + `|Outcome=close|Outputs={"a":"` + privateText(16<<10-7) + `"}`},
		{large, "1000", "Submit|ChunkCount=1|JobID=" + strings.Repeat("j", 1001)},
		{large, "1024", submit + "1|Experiment=" + strings.Repeat("x", 1025)},
		{large, "4096", submit + `1|Chunks=[{"Source":"` + privateText(4097) + `"}]`},
		{large, "917504", submit + "224|Chunks=" + largestChunks(1)},
		{large, "917504", submit + "60000|Chunks=" + listOf(57345, func(int) string { return "{}" })},
		{large, "32 names", submit + "1|Requires=" + requiredNames(33, 2)},
		{large, "2048", submit + "1|Callback=http://example.com/" + privateText(2048)},
		{bad, "2000000", submit + "2000001"},
		{bad, "1000", submit + "1|Attempts=1001"},
		{bad, "ChunkCount is only 1", submit + "1|Chunks=[{},{}]"},
		{bad, "callbacks", submit + "1|Callback=http://example.com/private-"},
		{bad, "2147483647", "Finish" + chunk + "|Outcome=fail|Code=2147483648"},
		{bad, "300", "Ask|UserID=ann|ToUserID=ben|Text=private-|Wait=301"},
		{bad, "State", "Save" + chunk + "|State=private-\x1b"},
		{total, "32 savepoints", "Save" + chunk + "|State=private-|Savepoint=another"},
		{total, "100 requests to answer", "Ask|UserID=ann|ToUserID=u0|Text=private-|Wait=300"},
		{total, "1000 requests to others", "Ask|UserID=cy|ToUserID=ben|Text=private-"},
		{total, "10000 jobs", submit + "1"},
	} {
		for name, protocol := range wireProtocols {
			reply, status := c.server.Send(wireClient{protocol: protocol}.request(limit.call)), limit.status
			if name == "SOAP" {
				status = http.StatusInternalServerError
				h.ExpectMention(t, reply.Body, map[bool]string{false: "soap:Client", true: "soap:Server"}[limit.status == total])
			}
			if reply.Status != status || !strings.Contains(reply.Body, limit.mention) || strings.Contains(reply.Body, "private-") {
				t.Errorf("%s %.80q: got %v, want %d with %q", name, limit.call, reply, status, limit.mention)
			}
		}
	}
	c.compare("what the refused calls left", everything(), before)
}

func TestProgressIsPaged(t *testing.T) {
	t.Parallel()
	c := newWireClient(t, h.Start(t, h.APIConfig), wireJSON)
	c.succeed("Submit|JobID=j|ChunkCount=1000000")
	for _, first := range []int{0, 500, 1000} {
		pairs := listOf(500, func(n int) string {
			return c.request("Claim|UserID=ann|JobID=j").Body + "," + c.request(fmt.Sprint("Finish|UserID=ann|Outcome=close|ResourceID=j/", first+n)).Body
		})
		c.server.Expect(http.StatusOK, h.PostJSON("/default", pairs))
	}
	page := func(next string, from, to int) string {
		var rows strings.Builder
		for n := from; n < to; n++ {
			fmt.Fprintf(&rows, "|{ChunkID=%d|Status=closed|Attempts=1}", n)
		}
		return "Success=1|ChunkCount=1000000|Pending=998500|Running=0|Closed=1500|Failed=0" + next + rows.String()
	}
	for _, c.protocol = range wireProtocols {
		c.expect("Progress|JobID=j", page("|Next=1000", 0, 1000))
		c.expect("Progress|JobID=j|From=1000", page("", 1000, 1500))
	}
}

func TestLargestCallsUnderLoadSurviveAKill(t *testing.T) {
	deliverOnEachStore(t, func(t *testing.T, store string) {
		const workers, rounds = 4, 3
		node := startEventNode(t, eventsConfig(store))
		c := newWireClient(t, node.Server, wireJSON)
		job := func(n int) string { return fmt.Sprintf("%01000d", n) }
		state := func(worker, round int) string { return fmt.Sprint(worker, round, privateText(256<<10-3)) }
		submits := []string{
			"Submit|ChunkCount=2000000|JobID=" + job(0) + "|Chunks=" + largestChunks(0) + "|Requires=" + requiredNames(32, 1024),
			"Submit|ChunkCount=2000000|JobID=" + job(1) + "|Chunks=" + listOf(57344, func(int) string { return "{}" }),
		}
		var large, small sync.WaitGroup
		send := func(call string) {
			if got := c.try(call); got != "Success=1" {
				t.Errorf("%.60q: got %.300s", call, got)
			}
		}
		done := make(chan struct{})
		for worker := range workers {
			doc := fmt.Sprint("|UserID=ann|ResourceID=doc", worker)
			c.succeed("Bind" + doc)
			large.Go(func() {
				for round := range rounds {
					send(fmt.Sprint("Save", doc, "|Savepoint=p", round, "|State=", state(worker, round)))
				}
			})
			large.Go(func() { send(submits[worker%len(submits)]) })
			small.Go(func() {
				for {
					send(fmt.Sprint("Bind|UserID=ben|ResourceID=r", worker))
					send(fmt.Sprint("Release|UserID=ben|ResourceID=r", worker))
					select {
					case <-done:
						return
					default:
					}
				}
			})
		}
		large.Wait()
		close(done)
		small.Wait()
		h.ExpectMention(t, c.try("Claim|UserID=ben|JobID="+job(0)), "|ChunkID=0|", "|Location="+privateText(4080))
		failed := "|UserID=ben|ResourceID=" + job(0) + "/0|Outcome=fail|Error=" + privateText(16<<10) + `|Outputs={"a":"` + privateText(16<<10-8) + `"}`
		c.succeed("Finish" + failed)
		c.expect("Ask|UserID=ben|ToUserID=ann|Text=now?", "Success=0")
		progress := c.try("Progress|JobID=" + job(0))
		h.ExpectMention(t, progress, "Status=pending|Attempts=1|Outputs=")

		node.Kill()
		node.start()
		for worker := range workers {
			for round := range rounds {
				c.expect(fmt.Sprint("Load|UserID=ann|ResourceID=doc", worker, "|Savepoint=p", round), "Success=1|LastSavepoint=p2|State="+state(worker, round))
			}
		}
		c.succeed(submits...) // Only the same terms give 1.
		c.expect("Progress|JobID="+job(0), progress)
		c.expect("Requests|UserID=ann", "Success=1|{RequestID=1|FromUserID=ben|Text=now?}")
		h.ExpectMention(t, c.try("Claim|UserID=ben|JobID="+job(0)), "|ChunkID=0|", "|Attempt=2|")
	})
}
