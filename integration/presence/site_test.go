package presence

import (
	"net/http"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestAPolicyThatCaddySetsLateLetsTheScriptRun(t *testing.T) {
	t.Parallel()
	s := startSite(t, "header >Content-Security-Policy \"default-src cdn.test\"\nencode\n"+gate("seats 1"))
	s.page("/long", editor+strings.Repeat("<p>Enough to compress.", 100))
	own := strings.TrimPrefix(s.URL, "http://") + "/arcs-presence"
	for _, path := range []string{"/", "/long"} {
		policy := s.Expect(h.Admitted, navigation("alice", path).With("Accept-Encoding", "gzip")).Header.Get("Content-Security-Policy")
		h.ExpectMention(t, policy, "default-src cdn.test;", "script-src cdn.test "+own, "connect-src cdn.test "+own)
	}
	if policy := s.Expect(h.Admitted, as("alice", "/")).Header.Get("Content-Security-Policy"); policy != "default-src cdn.test" {
		t.Errorf("a reply with no script has the policy %q", policy)
	}
}

func TestAPageThatWasCachedWithoutTheScriptGetsIt(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	s.app.HandleFunc("/files/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"1"`)
		http.ServeContent(w, r, r.URL.Path, time.Time{}, strings.NewReader(editor))
	})
	page := s.Expect(http.StatusOK, navigation("alice", "/files/a.html").With("If-None-Match", `"1"`))
	h.ExpectMention(t, page.Body, "<script async")
	s.Expect(http.StatusNotModified, navigation("alice", "/files/a.html").With("If-None-Match", page.Header.Get("Etag")))

	// What can have no script still revalidates.
	s.Expect(http.StatusOK, navigation("alice", "/files/a.pdf"))
	s.Expect(http.StatusNotModified, navigation("alice", "/files/a.pdf").With("If-None-Match", `"1"`))
}

func TestThePanelHasThePageColor(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1", "page_color 8a3b12"))
	s.Expect(h.Admitted, as("alice", "/"))
	h.ExpectMention(t, s.greet("bob", "/").report("enter").Body, "{dialog{--accent:light-dark(oklch(from #8a3b12")
}
