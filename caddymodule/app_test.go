package caddymodule

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/store"
	"github.com/caddy-arcs/caddy-arcs/arcs/store/file"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

func TestDefaultsNeedNoConfig(t *testing.T) {
	data := workspace(t)
	check(t, caddy.Load([]byte(`{"admin":{"disabled":true,"config":{"persist":false}},"apps":{"probe":{}}}`), true))
	check(t, <-lastProbe.early)
	lastProbe.bind(t, "alice", rules.Success)
	_, err := os.Stat(filepath.Join(data, "caddy", "arcs"))
	check(t, err)
}

func TestValidateTouchesNothing(t *testing.T) {
	directory := workspace(t)
	var parsed caddy.Config
	check(t, json.Unmarshal(config{directory: "leases"}.json(), &parsed))
	check(t, caddy.Validate(&parsed))
	if made, err := os.ReadDir(directory); err != nil || len(made) > 0 {
		t.Errorf("validating made %v, %v", made, err)
	}
}

func TestReloadSharesTheEngineHoweverThePathIsSpelled(t *testing.T) {
	directory := workspace(t)
	t.Setenv("ARCS_TEST_DIR", directory)
	spellings := []string{filepath.Join(directory, "new", "leases"), "./new/../new/leases/", "{env.ARCS_TEST_DIR}/new/leases"}
	// Windows lets few users make links.
	if os.Symlink(directory, "link") == nil {
		spellings = append([]string{"link/new/leases"}, spellings...)
	}
	first := config{directory: spellings[0]}.load(t)
	first.bind(t, "alice", rules.Success)
	for _, spelling := range spellings {
		config{directory: spelling}.load(t).bind(t, "bob", rules.Refused)
		first.bind(t, "alice", rules.Success) // a request that outlived its config
	}
}

func TestChangingTheStoreClosesTheOldOne(t *testing.T) {
	workspace(t)
	config{directory: "one"}.load(t).bind(t, "alice", rules.Success)
	config{directory: "two"}.load(t).bind(t, "bob", rules.Success)
	unlocked, err := file.Open("one")
	check(t, err)
	check(t, unlocked.Close())
	config{directory: "one"}.load(t).bind(t, "bob", rules.Refused)
}

func TestFailedReloadTouchesNothing(t *testing.T) {
	workspace(t)
	live := config{directory: "leases", log: "live"}.load(t)
	// Apps start in random order, so arcs has started in only some of these.
	for range 30 {
		failed := config{directory: "leases", log: "failed", failStart: true}.loadFails(t, "the probe failed")
		if err := <-failed.early; !errors.Is(err, host.ErrNotStarted) {
			t.Fatalf("a request to the failed config got %v", err)
		}
	}
	config{directory: "leases", log: "failed", applications: `{"a/b":{}}`}.loadFails(t, "one segment")
	late := config{directory: "leases", log: "failed", applications: `{"other":{}}`, failLate: true}.loadFails(t, "config loader")
	if err := <-late.early; !errors.Is(err, host.ErrNotStarted) {
		t.Errorf("a request to the config that failed after starting got %v", err)
	}
	if got, want := measuredApplications(t), []string{"default"}; !slices.Equal(got, want) {
		t.Errorf("the metrics show the applications %q, want %q", got, want)
	}
	live.bind(t, "alice", rules.Success)
	awaitLogged(t, "live", `"msg":"granted"`)
}

// measuredApplications lists the applications whose users the metrics count.
func measuredApplications(t *testing.T) (applications []string) {
	t.Helper()
	running := caddy.ActiveContext()
	families, err := running.GetMetricsRegistry().Gather()
	check(t, err)
	for _, family := range families {
		if family.GetName() == "caddy_arcs_users" {
			for _, series := range family.GetMetric() {
				applications = append(applications, series.GetLabel()[0].GetValue())
			}
		}
	}
	return applications
}

func TestRoutesStayAsCaddyMadeThem(t *testing.T) {
	workspace(t)
	check(t, caddy.Load([]byte(`{"admin":{"disabled":true,"config":{"persist":false}},"apps":{"http":{"servers":{"site":{
		"automatic_https":{"disable":true},
		"routes":[
			{"match":[{"host":["leases.example.com"]}],"handle":[{"handler":"arcs_api"}]},
			{"match":[{"host":["seats.example.com"]}],"handle":[{"handler":"arcs_dashboard"}]},
			{"match":[{"host":["app.example.com"]}],"handle":[{"handler":"arcs_gate","user":"{http.request.header.X-User}","resource":"seats","capacity":1}]}]}}}}}`), true))
	httpApp, err := caddy.ActiveContext().App("http")
	check(t, err)
	var got []string
	for _, route := range httpApp.(*caddyhttp.App).Servers["site"].Routes {
		got = append(got, fmt.Sprint(len(route.MatcherSets), len(route.Handlers), " ", caddy.GetModuleName(route.Handlers[0])))
	}
	if want := []string{"1 1 arcs_api", "1 1 arcs_dashboard", "1 1 arcs_gate"}; !slices.Equal(got, want) {
		t.Errorf("a plugin would find the routes %q, want %q", got, want)
	}
}

func TestLogFollowsTheReloadAndIsFlushed(t *testing.T) {
	workspace(t)
	config{directory: "leases", log: "old"}.load(t)
	config{directory: "leases", log: "new"}.load(t).bind(t, "alice", rules.Success)
	check(t, caddy.Stop())
	want := `"logger":"arcs","msg":"granted","application":"default","user":"alice","resource":"seat","seat":0,"fence":1}`
	if !strings.Contains(logged("new"), want) || strings.Contains(logged("old"), "granted") {
		t.Errorf("old log:\n%snew log:\n%s", logged("old"), logged("new"))
	}
}

func TestUnusableStoreFailsTheStartByName(t *testing.T) {
	directory := filepath.Join(workspace(t), "leases")
	config{directory: directory}.load(t).bind(t, "alice", rules.Success)
	check(t, caddy.Stop())

	holder, err := file.Open(directory)
	check(t, err)
	config{directory: directory}.loadFails(t, directory, store.ErrLocked.Error())
	check(t, holder.Close())
	config{directory: directory}.load(t).bind(t, "bob", rules.Refused)
	check(t, caddy.Stop())

	files, err := os.ReadDir(directory)
	check(t, err)
	for _, entry := range files {
		check(t, os.WriteFile(filepath.Join(directory, entry.Name()), []byte(strings.Repeat("junk", 100)), 0o600))
	}
	config{directory: directory}.loadFails(t, directory, store.ErrDamaged.Error())
}

func TestWaitForTheStartEndsWithTheRequest(t *testing.T) {
	starting := &App{settled: make(chan struct{})}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := starting.Node(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestApplications(t *testing.T) {
	workspace(t)
	t.Setenv("ARCS_TEST_KEY", "s3cret{env.HOME}\n")
	app := config{log: "debug", applications: `{"MyApp":{"max_users":5,"api_keys":["{env.ARCS_TEST_KEY}","s3cret-2"]}}`}.load(t).app

	mine, err := app.Application("MYAPP")
	check(t, err)
	if mine.ID != "myapp" || mine.Limits.Users != 5 {
		t.Errorf("got %+v", mine)
	}
	for key, want := range map[string]bool{"s3cret{env.HOME}": true, "s3cret-2": true, "{env.ARCS_TEST_KEY}": false, "": false} {
		if got := mine.Accepts(host.NewKey(key)); got != want {
			t.Errorf("key %q accepted: %t", key, got)
		}
	}
	if all := app.Applications(); len(all) != 2 || all[0].ID != host.DefaultApplication || all[1] != mine {
		t.Errorf("got %+v", all)
	}
	if _, err := app.Application("Other"); err == nil || !strings.Contains(err.Error(), "application <id>") {
		t.Errorf("an unknown application gave %v", err)
	}
	if text := logged("debug"); !strings.Contains(text, "invoking subscribed handler") || strings.Contains(text, "s3cret") {
		t.Errorf("the debug log should show the start and no key:\n%s", text)
	}
}

func TestJSONMistakes(t *testing.T) {
	workspace(t)
	for applications, mention := range map[string]string{
		`{"A":{},"a":{}}`: "already declared",
		`{"":{}}`:         "is empty",
		`{"A":{"webhooks":[{"url":"http://localhost"}]}}`:               "need a callback_secret",
		`{"A":{"callback_secret":"s","callbacks":["ftp://localhost"]}}`: "prefix number 1",
		`{"A":{"max_users":-1}}`:                                        "max_users is -1",
		`{"A":{"api_key":"k"}}`:                                         "unknown field",
		`{"A":{"api_keys":[" "]}}`:                                      "application A: api_key number 1: it is empty",
		`{"A":{"api_keys":["{evn.KEY}"]}}`:                              "unknown placeholder",
		`{"A":{"api_keys":["{file.missing}"]}}`:                         "api_key number 1",
		`{"A":{"api_keys":["x{env.ARCS_TEST_NONE}"]}}`:                  "{env.ARCS_TEST_NONE} is empty",
	} {
		config{applications: applications}.loadFails(t, mention)
	}
	config{directory: "{env.ARCS_TEST_NONE}/leases"}.loadFails(t, "{env.ARCS_TEST_NONE} is empty")
	if _, err := expandRequired("top{s3cret}"); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want an error that keeps the secret", err)
	}
}
