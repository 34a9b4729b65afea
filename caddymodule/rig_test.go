package caddymodule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func init() {
	caddy.RegisterModule(new(probe))
	caddy.RegisterModule(new(memoryLog))
}

// probe is a Caddy app that uses the arcs app as a handler does.
type probe struct {
	FailStart bool `json:"fail_start"`

	app host.App
	// early gets the outcome of a request that came while the config was starting.
	early chan error
}

// lastProbe is that of the config that was provisioned last.
var lastProbe *probe

func (*probe) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "probe", New: func() caddy.Module { return new(probe) }}
}

func (p *probe) Provision(ctx caddy.Context) (err error) {
	lastProbe = p
	if p.app, err = host.Load(ctx); err != nil {
		return err
	}
	p.early = make(chan error, 1)
	go func() {
		_, err := p.app.Node(context.Background())
		p.early <- err
	}()
	return nil
}

func (p *probe) Start() error {
	if p.FailStart {
		return errors.New("the probe failed")
	}
	return nil
}

func (*probe) Stop() error { return nil }

// bind begins a user, binds the one seat, and expects a result.
func (p *probe) bind(t *testing.T, user string, want rules.Code) {
	t.Helper()
	running, err := p.app.Node(t.Context())
	check(t, err)
	_, err = running.Calls.Do(t.Context(), arcs.Command{Op: arcs.Begin, Application: "default", User: user})
	check(t, err)
	result, err := running.Calls.Do(t.Context(), arcs.Command{Op: arcs.Bind, Application: "default", User: user, Resource: "seat"})
	check(t, err)
	if result.Code != want {
		t.Fatalf("Bind for %s gave %d, want %d", user, result.Code, want)
	}
}

// memoryLog is a Caddy log output that tests read by name.
type memoryLog struct {
	Name string `json:"name"`
}

var (
	memoryLogsMu sync.Mutex
	memoryLogs   = map[string]string{}
)

func (*memoryLog) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "caddy.logging.writers.memory", New: func() caddy.Module { return new(memoryLog) }}
}

func (m *memoryLog) String() string                      { return m.Name }
func (m *memoryLog) WriterKey() string                   { return "memory:" + m.Name }
func (m *memoryLog) OpenWriter() (io.WriteCloser, error) { return m, nil }
func (*memoryLog) Close() error                          { return nil }

func (m *memoryLog) Write(text []byte) (int, error) {
	memoryLogsMu.Lock()
	defer memoryLogsMu.Unlock()
	memoryLogs[m.Name] += string(text)
	return len(text), nil
}

func logged(name string) string {
	memoryLogsMu.Lock()
	defer memoryLogsMu.Unlock()
	return memoryLogs[name]
}

func awaitLogged(t *testing.T, name, text string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(logged(name), text); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the log %q lacks %s:\n%s", name, text, logged(name))
		}
	}
}

// config is a Caddy config with no listener and no events app.
type config struct {
	directory    string
	applications string // JSON
	log          string
	failStart    bool
	// failLate fails the load after every app has started.
	failLate bool
}

func (c config) json() []byte {
	loader := ""
	if c.failLate {
		loader = `,"load":{"module":"missing"}`
	}
	return fmt.Appendf(nil, `{
		"admin":{"disabled":true,"config":{"persist":false%s}},
		"logging":{"logs":{"default":{"level":"debug","encoder":{"format":"json"},"writer":{"output":"memory","name":%q}}}},
		"apps":{"probe":{"fail_start":%t},"arcs":{"store":{"module":"file","directory":%q},"applications":%s}}}`,
		loader, c.log, c.failStart, c.directory, cmp.Or(c.applications, "{}"))
}

func (c config) load(t *testing.T) *probe {
	t.Helper()
	check(t, caddy.Load(c.json(), true))
	return lastProbe
}

func (c config) loadFails(t *testing.T, mentions ...string) *probe {
	t.Helper()
	err := caddy.Load(c.json(), true)
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Fatalf("loading gave %v, want an error with %q", err, mention)
		}
	}
	return lastProbe
}

// workspace returns a directory to work in. When the test ends, Caddy is
// stopped and every engine must have been released.
func workspace(t *testing.T) string {
	t.Helper()
	directory := resolveLinks(t.TempDir())
	t.Chdir(directory)
	t.Setenv("XDG_DATA_HOME", directory)
	t.Cleanup(func() {
		check(t, caddy.Stop())
		nodes.Range(func(location, _ any) bool {
			t.Errorf("%v is still open", location)
			return true
		})
		memoryLogsMu.Lock()
		defer memoryLogsMu.Unlock()
		clear(memoryLogs)
	})
	return directory
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
