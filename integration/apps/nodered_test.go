//go:build ci && !race

package apps

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	firstNode = `document.querySelector("#n1 .red-ui-flow-node")`
	// watchSockets lets a test see the editor's socket.
	watchSockets = `WebSocket = class extends WebSocket { constructor(url) { super(url); window.lastSocket = this; } }`
)

func dragFirstNode(tab *browser.Tab) {
	box := browser.Eval[struct{ X, Y float64 }](tab, firstNode+".getBoundingClientRect().toJSON()")
	x, y, left := box.X+50, box.Y+15, chromedp.ButtonLeft
	tab.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, x, y, left, chromedp.ClickCount(1)))
	for _, down := range []float64{5, 10, 15, 20} {
		tab.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y+down, left))
	}
	tab.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, x, y+20, left, chromedp.ClickCount(1)))
}

func TestNodeRED(t *testing.T) {
	t.Parallel()
	app := findAppIn(t, "CADDY_ARCS_NODE_RED", "npm install --prefix DIR node-red@4", "start-node-red.sh")
	alice := browser.Start(t).Person()
	browser.Call(alice, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: watchSockets})
	app.start("/auth/login")
	server := startRecipe(t, "node-red.md", "127.0.0.1:1880", app.address(), "seats 2", "seats 1", "15m", appThreshold.String())

	signIn := h.Request{Method: http.MethodPost, Path: "/auth/token", Body: "client_id=node-red-admin&grant_type=password&scope=*&username=bob&password=" + password}
	var token struct {
		Value string `json:"access_token"`
	}
	h.Check(t, json.Unmarshal([]byte(server.Expect(http.StatusOK, signIn.With("Content-Type", "application/x-www-form-urlencoded")).Body), &token))
	c := contest{t, "node-red", server, alice, h.Request{Path: "/settings"}.With("Authorization", "Bearer "+token.Value)}

	// Alice signs in at a full gate.
	alice.Open(server.URL)
	alice.Type("#node-dialog-login-username", "alice")
	alice.Type("#node-dialog-login-password", password)
	c.rivalEnters()
	alice.Click("#node-dialog-login-submit")
	h.Eventually(t, "alice sees the queue", func() bool { return c.rivalEnters() && alice.Is(browser.OverlaySays("You are in the queue")) })
	c.rivalLeaves()
	alice.Await(firstNode + ` && lastSocket.readyState == 1 && !document.querySelector("#red-ui-loading-progress").checkVisibility()`)
	browser.Eval[bool](alice, "!!(window.firstSocket = lastSocket)")

	c.play(func() { dragFirstNode(alice) })
	alice.Await("firstSocket.readyState == 3 && lastSocket.readyState == 1")
	y := browser.Eval[float64](alice, `RED.nodes.node("n1").y`)
	if y <= 100 {
		t.Fatalf("the node was never dragged: it is at %v", y)
	}
	alice.Click("#red-ui-header-button-deploy")
	awaitFile(t, filepath.Join(app.dir, "flows.json"), fmt.Sprint(y))
}
