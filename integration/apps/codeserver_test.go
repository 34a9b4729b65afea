//go:build ci && !race

package apps

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestCodeServer(t *testing.T) {
	t.Parallel()
	app := findAppIn(t, "CADDY_ARCS_CODE_SERVER", "micromamba create -p DIR -c conda-forge code-server", "start-code-server.sh")
	alice := browser.Start(t).Person()
	app.start("/healthz")
	server := startRecipe(t, "code-server.md", "127.0.0.1:8443", app.address(), "seats 3", "seats 1", "30m", appThreshold.String())

	alice.Open(server.URL)
	alice.Type("input[type=password]", password+"\r")
	alice.Click(`.explorer-item[aria-label*="a.txt"]`)
	alice.Click(".editor-instance .view-line")
	typed := ""
	work := func() {
		alice.Press("7")
		typed += "7"
	}
	rival := h.Request{Path: "/healthz"}.With("Cookie", "code-server-session=other; arcs_visitor="+strings.Repeat("0", 32))
	contest{t, "code-server", server, alice, rival}.play(work)

	alice.Press("8")
	alice.Do(chromedp.KeyEvent("s", chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	awaitFile(t, filepath.Join(app.dir, "files", "a.txt"), typed+"8")
}
