//go:build ci

package presence

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func packed(page string, newWriter func(io.Writer) io.WriteCloser) string {
	var buffer bytes.Buffer
	w := newWriter(&buffer)
	_, _ = io.WriteString(w, page)
	w.Close()
	return buffer.String()
}

// Each page's own script must run and read its text, and ours must report and draw its panel.
func TestEveryKindOfPageWorks(t *testing.T) {
	t.Parallel()
	const (
		policy = "Content-Security-Policy"
		icon   = `<link rel="icon" href="data:,">`
		body   = `<p>Grüße</p><script nonce="n">window.ran = true</script>`
		page   = `<!doctype html><head><meta charset="utf-8">` + icon + `</head>` + body
	)
	s := startSite(t, gate("seats 1", "takeover"))
	alice := s.person()
	for name, kind := range map[string][]string{
		"strict":         {page, policy, "default-src 'none'; img-src data:; script-src 'nonce-n'"},
		"strict-dynamic": {page, policy, "script-src 'nonce-n' 'strict-dynamic'; style-src 'none'"},
		"hashes":         {page, policy, "script-src 'strict-dynamic' 'sha256-n9EN4HRuqAZWS3DkzeVa5nrYbAXf6rOQSDqdLq/Yc5c='"},
		"inline":         {page, policy, "default-src 'unsafe-inline' data:"},
		"trusted-types":  {page, policy, "require-trusted-types-for 'script'; trusted-types 'none'"},
		"meta":           {strings.Replace(page, icon, icon+`<meta http-equiv="Content-Security-Policy" content="script-src 'nonce-n'">`, 1)},
		"base":           {strings.Replace(page, icon, icon+`<base href="http://127.0.0.1:1/">`, 1)},
		"latin":          {"<!doctype html><!--" + strings.Repeat("-x", 480) + "--><meta charset=iso-8859-1>" + icon + strings.Replace(body, "üß", "\xfc\xdf", 1)},
		"no-head":        {"<!doctype html>" + body + icon, "Content-Type", "text/html; charset=utf-8"},
		"gzip":           {packed(page, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }), "Content-Encoding", "gzip"},
		"br":             {packed(page, func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) }), "Content-Encoding", "br"},
		"zstd": {packed(page, func(w io.Writer) io.WriteCloser {
			e, _ := zstd.NewWriter(w)
			return e
		}), "Content-Encoding", "zstd"},
	} {
		t.Log(name)
		s.page("/"+name, kind[0], kind[1:]...)
		s.open(alice, "alice", "/"+name)
		alice.Await(`ran && document.body.innerText == "Grüße" && document.compatMode == "CSS1Compat"`)
		s.Expect(http.StatusOK, h.Action("takeover", as("bob", "/")))
		alice.Press("x")
		alice.Await(browser.OverlaySays("taken over") + ` && getComputedStyle(` + browser.Overlay + `.firstChild).textAlign == "center"`)
		s.release("bob", "/")
	}
}

func TestAPageBehindAServiceWorkerReports(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock()+gate("seats 2"))
	s.page("/worker.js", `onactivate = () => clients.claim(); onfetch = (event) => event.respondWith(fetch(event.request))`, "Content-Type", "text/javascript")
	alice := s.person()
	s.open(alice, "alice", "/")
	alice.Is(`navigator.serviceWorker.register("/worker.js")`)
	alice.Await(`navigator.serviceWorker.controller`)
	alice.Open(s.base + "/edit/a")
	alice.Await(`performance.getEntriesByType("navigation")[0].workerStart && ` + greeted)
	s.awaitTicket(alice)
	alice.Click("a")
	s.letsBobIn("/edit/a")
}

func TestACachedPageStillRevalidatesAndReports(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	var revalidated atomic.Bool
	s.app.HandleFunc("/cached", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"1"`)
		w.Header().Set("Cache-Control", "no-cache")
		w.Header().Set("Content-Security-Policy", "script-src cdn.test")
		revalidated.Store(r.Header.Get("If-None-Match") == `"1"`)
		http.ServeContent(w, r, "a.html", time.Time{}, strings.NewReader(editor))
	})
	alice := s.person()
	s.open(alice, "alice", "/cached")
	s.open(alice, "alice", "/cached")
	if !revalidated.Load() {
		t.Fatal("the app sent the whole page again")
	}
	if fetched := browser.Eval[string](alice, `fetch("/cached").then((reply) => reply.text())`); fetched != editor {
		t.Fatalf("a fetch of the cached page got %s", fetched)
	}
}

// The script must find a gate that stands in a block, however few paths enter that.
func TestAGateInABlock(t *testing.T) {
	t.Parallel()
	for block, path := range map[string]string{"handle_path /app/*": "/app/a/b", "handle /only": "/only"} {
		t.Run(block, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, block+" {\n"+gate("doc:{path} 1")+"header Content-Type text/html\nrespond `"+editor+"`\n}\n")
			alice := s.person()
			s.open(alice, "alice", path)
			s.awaitTicket(alice)
			alice.Click("a")
			s.letsBobIn(path)
		})
	}
}

func TestAPageWhoseFirstReportFailedTriesAgainAtItsNextInput(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock())
	s.page("/edit/a", strings.Replace(editor, "<title>", `<script>
		const online = fetch;
		fetch = (...args) => window.restored ? online(...args) : (window.tried = true, Promise.reject());
	</script><title>`, 1))
	alice := browser.Start(t).Person()
	alice.Open(s.base + "/login?user=alice&to=/edit/a")
	alice.Await(`window.tried`)
	alice.Is(`window.restored = true`)
	alice.Press("x")
	alice.Await(greeted)
}
