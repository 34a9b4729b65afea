package api

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	hashJob       = "hash"
	hashChunks    = 40
	savesPerChunk = 4
	// hashThreshold is in seconds. A worker that overruns it only loses its chunk.
	hashThreshold = "2"
)

// hashRun is one job of examples/hashfile. Each worker stops after each Save until
// the test lets it go on, so faults follow the job's progress and not the clock.
type hashRun struct {
	t             *testing.T
	server        *h.Server
	program, file string
	chunkSize     int
	want          string
	saves         chan hashSave
	// broken ends when a process fails by itself.
	broken context.Context
	breaks context.CancelCauseFunc
}

// hashSave is a state that the server has stored.
type hashSave struct {
	worker      *hashWorker
	chunk, done int
	resume      func()
}

type hashWorker struct {
	cmd    *exec.Cmd
	isAxis bool
	log    bytes.Buffer
	killed atomic.Bool
	// gone is closed once err is set.
	gone chan struct{}
	err  error
}

// newHashRun builds the example. The file to hash is a copy of the example itself.
func newHashRun(t *testing.T, server *h.Server) *hashRun {
	t.Helper()
	dir := t.TempDir()
	r := &hashRun{t: t, server: server, program: filepath.Join(dir, "hashfile.exe"), file: filepath.Join(dir, "input"), saves: make(chan hashSave)}
	r.broken, r.breaks = context.WithCancelCause(t.Context())
	if output, err := h.Command(t, "go", "build", "-ldflags=-w", "-o", r.program, "../examples/hashfile").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	content, err := os.ReadFile(r.program)
	h.Check(t, err)
	h.Check(t, os.WriteFile(r.file, content, 0o600))
	r.chunkSize = len(content)/hashChunks + 1
	var digests []byte
	for chunk := range slices.Chunk(content, r.chunkSize) {
		digest := sha256.Sum256(chunk)
		digests = append(digests, digest[:]...)
	}
	r.want = fmt.Sprintf("%x\n", sha256.Sum256(digests))
	return r
}

func (r *hashRun) step() string { return fmt.Sprint(r.chunkSize/savesPerChunk + 1) }

func (r *hashRun) example(address string, args ...string) *exec.Cmd {
	common := []string{"-url", address + "/default", "-chunk", fmt.Sprint(r.chunkSize), "-step", r.step()}
	return h.Command(r.t, r.program, append(common, args...)...)
}

func (r *hashRun) start(w *hashWorker) *hashWorker {
	r.t.Helper()
	w.gone, w.cmd.Stderr = make(chan struct{}), &w.log
	h.Check(r.t, w.cmd.Start())
	go func() {
		if w.err = w.cmd.Wait(); w.err != nil && !w.killed.Load() {
			r.breaks(fmt.Errorf("%s: %w", w.cmd, w.err))
		}
		close(w.gone)
	}()
	r.t.Cleanup(func() {
		if w.kill(); r.t.Failed() && w.log.Len() > 0 {
			r.t.Logf("%s logged:\n%s", w.cmd.Args[0], &w.log)
		}
	})
	return w
}

func (w *hashWorker) kill() {
	w.killed.Store(true)
	_ = w.cmd.Process.Kill() // It may have exited.
	<-w.gone
}

// pause returns when the test has dealt with a save, which is the resource and the state.
func (r *hashRun) pause(ctx context.Context, w *hashWorker, saved string) {
	resumed, resume := context.WithCancel(ctx)
	defer resume()
	save := hashSave{worker: w, resume: resume}
	if _, err := fmt.Sscanf(saved, hashJob+"/%d %d", &save.chunk, &save.done); err != nil {
		r.t.Errorf("cannot read the save %q: %v", saved, err)
	}
	select {
	case r.saves <- save:
		<-resumed.Done()
	case <-ctx.Done():
	}
}

// startGoWorker puts a proxy before the worker, which holds back the replies to Save.
func (r *hashRun) startGoWorker() *hashWorker {
	r.t.Helper()
	w := new(hashWorker)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.server.Addr})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	address := h.StartBackend(r.t, http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		var call struct{ Method, ResourceID, State string }
		body, _ := io.ReadAll(request.Body) // A killed worker's request is refused by the server.
		_ = json.Unmarshal(body, &call)     // An array is no Save.
		request.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		proxy.ServeHTTP(reply, request)
		if call.Method == "Save" && strings.Contains(reply.Body.String(), `"Success":1`) {
			r.pause(request.Context(), w, call.ResourceID+" "+call.State)
		}
		out.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(out) // The worker may be dead.
	}))
	w.cmd = r.example("http://"+address, "-work", "-job", hashJob, "-threshold", hashThreshold+"s")
	return r.start(w)
}

func hasAxis(t *testing.T) bool {
	t.Helper()
	kind := driverKinds[".sh"]
	return h.Command(t, kind.interpreter, kind.probe...).Run() == nil
}

// compileAxisWorker returns its class path.
func compileAxisWorker(t *testing.T) string {
	t.Helper()
	classes := t.TempDir()
	path := classes
	for _, jar := range []string{"axis", "axis-jaxrpc", "axis-saaj", "commons-discovery", "commons-logging", "wsdl4j", "javax.activation", "javax.mail"} {
		path += ":/usr/share/java/" + jar + ".jar"
	}
	if output, err := h.Command(t, "javac", "-J-XX:TieredStopAtLevel=1", "-cp", path, "-d", classes, "../testdata/HashWorker.java").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return path
}

// startAxisWorker uses no proxy, so that Caddy gets Axis's own HTTP.
func (r *hashRun) startAxisWorker(classPath string) *hashWorker {
	r.t.Helper()
	w := &hashWorker{isAxis: true}
	w.cmd = h.Command(r.t, "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", classPath,
		"HashWorker", r.server.URL+"/default", hashJob, r.step(), hashThreshold)
	input, err := w.cmd.StdinPipe()
	h.Check(r.t, err)
	output, err := w.cmd.StdoutPipe()
	h.Check(r.t, err)
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			r.pause(r.t.Context(), w, lines.Text())
			fmt.Fprintln(input)
		}
	}()
	return r.start(w)
}

// spoil overwrites the bytes that a state covers. From then on, only a worker that
// resumes from it, or from a later one, can get the chunk's digest right.
func (r *hashRun) spoil(save hashSave) {
	r.t.Helper()
	file, err := os.OpenFile(r.file, os.O_WRONLY, 0)
	h.Check(r.t, err)
	defer file.Close()
	_, err = file.WriteAt(bytes.Repeat([]byte("?"), save.done), int64(save.chunk*r.chunkSize))
	h.Check(r.t, err)
}
