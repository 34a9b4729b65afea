package main

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	fewChunks = 1000
	// jobsKept is so many that no worker still holds a chunk of the job that is discarded.
	jobsKept = 100
)

// jobCases compares Claim and Finish with Bind and Release, in a row of small
// jobs and in a large one of which half is done.
func jobCases(s *session, o options) []*benchCase {
	a := s.startAPI("", "")
	a.begin(anyone)
	bind := a.bindCase("beside jobs", harness.Basic)
	cases := []*benchCase{bind}
	for _, chunks := range []int{fewChunks, o.crowd()} {
		jobs := &jobRow{apiServer: s.startAPI("", ""), chunks: chunks}
		jobs.begin(anyone)
		jobs.closeFirst(chunks / 2)
		c := jobs.newCase(fmt.Sprintf("Claim and Finish, %d chunks", chunks))
		for n := range apiClients {
			c.clients = append(c.clients, &worker{scriptClient: scriptClient{addr: jobs.addr}, jobs: jobs, name: userName(n)})
		}
		s.rateTarget(c.name+" / Bind and Release", atLeast(0.8), c, bind)
		c.baseline, cases = bind, append(cases, c)
	}
	return cases
}

// jobRow is jobs of one size, each begun when the last has no chunk left.
type jobRow struct {
	apiServer
	chunks  int
	claimed atomic.Int64
}

type jobCall struct {
	Method                             string
	UserID, JobID, ResourceID, Outcome string `json:",omitempty"`
	ChunkCount                         int    `json:",omitempty"`
}

func (j *jobRow) closeFirst(chunks int) {
	calls := []jobCall{{Method: "Submit", JobID: "0", ChunkCount: j.chunks}}
	for n := range chunks {
		calls = append(calls,
			jobCall{Method: "Claim", UserID: userName(0), JobID: "0"},
			jobCall{Method: "Finish", UserID: userName(0), ResourceID: fmt.Sprint("0/", n), Outcome: "close"})
		if len(calls) >= longestArray-1 || n == chunks-1 {
			array := j.result(jsonRequest(j.session, calls), 1)
			array.times, calls = len(calls), nil
			j.play(1, array)
		}
	}
	j.claimed.Store(int64(chunks))
}

// worker claims a chunk and closes it, in turn.
type worker struct {
	scriptClient
	jobs           *jobRow
	name, resource string
}

func (w *worker) call() error {
	if resource := w.resource; resource != "" {
		w.resource = ""
		return w.expect("Finish", w.name, resource, "close")
	}
	number := (int(w.jobs.claimed.Add(1)) - 1) / w.jobs.chunks
	job := strconv.Itoa(number)
	reply, err := w.post("Claim", w.name, job)
	if err == nil && reply[0] == '0' {
		err = w.expect("Submit", job, strconv.Itoa(w.jobs.chunks))
		_, discarding := w.post("Discard", strconv.Itoa(number-jobsKept))
		reply, _ = w.post("Claim", w.name, job)
		err = cmp.Or(err, discarding)
	}
	const resourceLine = 3
	lines := bytes.SplitN(reply, []byte("\r\n"), resourceLine+2)
	if err != nil || len(lines) <= resourceLine {
		return fmt.Errorf("a Claim gave %q: %w", reply, err)
	}
	w.resource = string(lines[resourceLine])
	return nil
}

func (w *worker) expect(lines ...string) error {
	reply, err := w.post(lines...)
	if err == nil && string(reply) != "1" {
		return fmt.Errorf("%q gave %q", lines, reply)
	}
	return err
}

// post makes a Basic call. Its reply is not empty, and is valid until the next.
func (w *worker) post(lines ...string) ([]byte, error) {
	body := strings.Join(lines, "\n")
	_, err := fmt.Fprintf(w.conn, "POST /default HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: Go-http-client/1.1\r\n"+
		"Content-Length: %d\r\nContent-Type: text/plain\r\n\r\n%s", len(body), body)
	if err != nil {
		return nil, err
	}
	status, reply, err := w.readReply(&exchange{status: http.StatusOK})
	if err == nil && (status != http.StatusOK || len(reply) == 0) {
		return nil, fmt.Errorf("%q got %d %q", lines, status, reply)
	}
	return reply, err
}
