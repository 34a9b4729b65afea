//go:build ci

package api

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/sessions"
)

var hashSeed = flag.Uint64("hashfile.seed", 1, "chooses when TestHashfileSurvivesKills kills what")

// hashOptions trusts the proxies that pace the Go workers.
const hashOptions = `{
	servers {
		trusted_proxies static 127.0.0.1
	}
	arcs {
		application default {
			callback_secret %s
			callbacks %s
		}
	}
}
`

func TestHashfileSurvivesKills(t *testing.T) {
	t.Parallel()
	hooks := startHookReceiver(t)
	server := h.Start(t, fmt.Sprintf(hashOptions, signingSecret, hooks.url)+h.Site("log\narcs_api {\nallow 127.0.0.1\n}"))
	r := newHashRun(t, server)
	var axis string
	if hasAxis(t) {
		axis = compileAxisWorker(t)
	}

	var result strings.Builder
	leader := &hashWorker{cmd: r.example(server.URL, "-job", hashJob, "-workers", "0", "-threshold", h.Patience.String(), "-callback", hooks.url, r.file)}
	leader.cmd.Stdout = &result
	r.start(leader)
	h.Eventually(t, "the job is there", func() bool { return len(eventNode{server, t}.subscriptions()) > 0 })

	workers := []*hashWorker{r.handOverFirstChunk(axis)}
	for len(workers) < 4 {
		workers = append(workers, r.startGoWorker())
	}
	r.injectFaults(rand.New(rand.NewPCG(*hashSeed, 0)), workers, axis)
	for _, w := range append(workers, leader) {
		r.awaitExit(w)
	}
	if result.String() != r.want {
		t.Errorf("got %q, want %q", &result, r.want)
	}
	closes := expectEachChunkClosedOnce(t, hooks)

	t.Run("Axis", func(t *testing.T) {
		if axis == "" {
			h.Missing(t, "Java and Axis", "apt-get install "+driverKinds[".sh"].packages)
		}
		if !strings.HasPrefix(closes[0].User, "axis-") {
			t.Errorf("the first chunk was closed by %q", closes[0].User)
		}
		all, plain := server.Log(`"User-Agent":["Axis/`), server.Log(`"User-Agent":["Axis/`, `"proto":"HTTP/1.0"`, `"Content-Type":["text/xml`, `"Soapaction"`)
		if len(all) == 0 || len(plain) != len(all) {
			t.Errorf("%d of Axis's %d requests were SOAP 1.1 over HTTP/1.0", len(plain), len(all))
		}
	})
}

// nextSave stops the test if the job stalls.
func (r *hashRun) nextSave() (save hashSave) {
	r.t.Helper()
	select {
	case save = <-r.saves:
	case <-r.broken.Done():
		r.t.Fatal(context.Cause(r.broken))
	case <-time.After(h.Patience):
		r.t.Fatal("no worker saves")
	}
	return save
}

func (r *hashRun) awaitExit(w *hashWorker) {
	r.t.Helper()
	for patience := time.After(h.Patience); ; {
		select {
		case save := <-r.saves:
			save.resume()
		case <-w.gone:
			h.Check(r.t, w.err)
			return
		case <-r.broken.Done():
			r.t.Fatal(context.Cause(r.broken))
		case <-patience:
			r.t.Fatalf("%s does not exit", w.cmd)
		}
	}
}

// handOverFirstChunk leaves nothing to luck. The only worker dies in chunk 0, and so
// does Caddy. The only successor, which is Axis if that is there, has to resume it.
func (r *hashRun) handOverFirstChunk(axis string) (successor *hashWorker) {
	r.t.Helper()
	first := r.startGoWorker()
	save := r.nextSave()
	first.kill()
	if save.chunk != 0 || save.done >= r.chunkSize {
		r.t.Fatalf("the first save was %+v", save)
	}
	r.spoil(save)
	r.server.Kill()
	r.server.Start()
	for _, holder := range r.server.API("/default").Info().Holders(hashJob + "/0") {
		cli.NewOperator(r.t, r.server).Run("end", holder)
	}

	if axis == "" {
		successor = r.startGoWorker()
	} else {
		successor = r.startAxisWorker(axis)
	}
	session := sessions.Begin(r.t, r.server.Addr, "", h.Patience)
	h.Eventually(r.t, "the first chunk closes", func() bool {
		select {
		case save := <-r.saves:
			save.resume()
		case <-r.broken.Done():
			r.t.Fatal(context.Cause(r.broken))
		default:
		}
		progress, err := session.Progress(r.t.Context(), hashJob)
		h.Check(r.t, err)
		return progress.Closed > 0
	})
	return successor
}

// injectFaults kills workers and Caddy, and replaces them. A fault comes a few saves
// after the last, and a moment after a worker goes on, so that it hits calls under way.
func (r *hashRun) injectFaults(random *rand.Rand, workers []*hashWorker, axis string) {
	r.t.Helper()
	killsCaddy := []bool{true, true, true, false, false, false, false, false, false}
	random.Shuffle(len(killsCaddy), func(i, j int) { killsCaddy[i], killsCaddy[j] = killsCaddy[j], killsCaddy[i] })
	for _, caddy := range killsCaddy {
		for range random.IntN(8) {
			r.nextSave().resume()
		}
		save := r.nextSave()
		r.spoil(save)
		save.resume()
		time.Sleep(time.Duration(random.Int64N(int64(3 * time.Millisecond))))
		if caddy {
			r.server.Kill()
			r.server.Start()
			continue
		}
		// A save can outlive its worker, and then another dies instead.
		victim := max(slices.Index(workers, save.worker), 0)
		if workers[victim].kill(); workers[victim].isAxis {
			workers[victim] = r.startAxisWorker(axis)
		} else {
			workers[victim] = r.startGoWorker()
		}
	}
}

type finishedEvent struct {
	ID                           uint64
	Type, User, Resource, Reason string
	Data                         struct{ Closed, Failed int }
}

// expectEachChunkClosedOnce returns the callbacks by chunk. A repeated delivery has
// the same body, whereas a second close would be another event.
func expectEachChunkClosedOnce(t *testing.T, hooks *hookReceiver) (closes []finishedEvent) {
	t.Helper()
	var events []finishedEvent
	h.Eventually(t, "the callback hears of the job's end", func() bool {
		events = nil
		hooks.mu.Lock()
		bodies := slices.Collect(maps.Keys(hooks.ids))
		hooks.mu.Unlock()
		h.Check(t, json.Unmarshal([]byte("["+strings.Join(bodies, ",")+"]"), &events))
		return slices.ContainsFunc(events, func(e finishedEvent) bool { return e.Resource == hashJob })
	})
	slices.SortFunc(events, func(x, y finishedEvent) int { return int(x.ID) - int(y.ID) })
	if end := events[len(events)-1]; len(events) != hashChunks+1 || end.Reason != "done" || end.Data.Closed != hashChunks || end.Data.Failed != 0 {
		t.Fatalf("got %+v, want %d chunks and then the job's end", events, hashChunks)
	}
	for n := range hashChunks {
		at := slices.IndexFunc(events, func(e finishedEvent) bool { return e.Resource == fmt.Sprint(hashJob, "/", n) })
		if at < 0 || events[at].Type != "finished" || events[at].Reason != "close" {
			t.Fatalf("got %+v, without a close of chunk %d", events, n)
		}
		closes = append(closes, events[at])
	}
	return closes
}
