package browser

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// Firefox is a real, headless Firefox, driven by WebDriver BiDi. One goroutine at a time may use it.
type Firefox struct {
	t      testing.TB
	socket *websocket.Conn
	lastID int
}

// firefoxSettings resolve PlainHost, and keep Firefox from calling its makers.
const firefoxSettings = `user_pref("network.dns.localDomains", "` + PlainHost + `");
user_pref("network.proxy.type", 1);
user_pref("network.proxy.ssl", "127.0.0.1");
user_pref("network.proxy.ssl_port", 1);
user_pref("network.proxy.no_proxies_on", "` + PlainHost + `");
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
`

// StartFirefox runs the Firefox on PATH until the test ends, or skips the test if there is none.
func StartFirefox(t testing.TB) *Firefox {
	t.Helper()
	program, err := exec.LookPath("firefox-esr")
	if err != nil {
		h.Missing(t, "firefox-esr on PATH", "apt-get install firefox-esr")
	}
	profile, port := t.TempDir(), h.FreePort(t)
	h.Check(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxSettings), 0o644))
	cmd := h.Command(t, program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port)
	cmd.Env = append(cmd.Env, "HOME="+profile)
	h.Check(t, cmd.Start())
	f := &Firefox{t: t}
	t.Cleanup(func() {
		// A Firefox that is killed leaves processes that go on writing to the profile.
		if f.socket == nil || wsjson.Write(context.Background(), f.socket, command{Method: "browser.close", Params: struct{}{}}) != nil {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait()
	})
	h.Eventually(t, "Firefox listens", func() bool {
		f.socket, _, err = websocket.Dial(t.Context(), "ws://127.0.0.1:"+port+"/session", nil)
		return err == nil
	})
	f.call("session.new", params{"capabilities": params{}})
	return f
}

// params are those of a command. Each of the protocol's commands has a shape of its own.
type params map[string]any

type command struct {
	ID     int    `json:"id"`
	Method string `json:"method"`
	Params any    `json:"params"`
}

// outcome has what these tests read of any command's result.
type outcome struct {
	Context, UserContext string
	Result               struct{ Value json.RawMessage }
}

func (f *Firefox) try(method string, p params) (result outcome, failure string) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), h.Patience)
	defer cancel()
	f.lastID++
	h.Check(f.t, wsjson.Write(ctx, f.socket, command{f.lastID, method, p}))
	var reply struct {
		Error, Message string
		Result         outcome
	}
	h.Check(f.t, wsjson.Read(ctx, f.socket, &reply))
	return reply.Result, reply.Error + reply.Message
}

func (f *Firefox) call(method string, p params) outcome {
	f.t.Helper()
	result, failure := f.try(method, p)
	if failure != "" {
		f.t.Fatalf("%s: %s", method, failure)
	}
	return result
}

// FirefoxTab is one person's tab.
type FirefoxTab struct {
	firefox *Firefox
	id      string
}

// Person opens a window that shares no cookies or storage with any other person.
func (f *Firefox) Person() *FirefoxTab {
	f.t.Helper()
	user := f.call("browser.createUserContext", params{}).UserContext
	return &FirefoxTab{f, f.call("browsingContext.create", params{"type": "window", "userContext": user}).Context}
}

// Open loads a page, whatever its status.
func (tab *FirefoxTab) Open(url string) {
	tab.firefox.call("browsingContext.navigate", params{"context": tab.id, "url": url, "wait": "complete"})
}

// Is reports whether a JavaScript expression is truthy. It is not between two pages.
func (tab *FirefoxTab) Is(expression string) bool {
	result, _ := tab.firefox.try("script.evaluate", params{"expression": "Boolean(" + expression + ")", "target": params{"context": tab.id}, "awaitPromise": false})
	return string(result.Result.Value) == "true"
}

// Press types wherever the focus is.
func (tab *FirefoxTab) Press(keys string) {
	var actions []params
	for _, key := range keys {
		actions = append(actions, params{"type": "keyDown", "value": string(key)}, params{"type": "keyUp", "value": string(key)})
	}
	tab.firefox.call("input.performActions", params{"context": tab.id, "actions": []params{{"type": "key", "id": "keys", "actions": actions}}})
}

// Quit closes the tab as a person would.
func (tab *FirefoxTab) Quit() { tab.firefox.call("browsingContext.close", params{"context": tab.id}) }
