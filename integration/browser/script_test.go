package browser_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// stage serves the real page with replies that a gate cannot be made to give on cue.
type stage struct {
	url   string
	mu    sync.Mutex
	loads []time.Time
}

func startStage(t *testing.T, status page.Status, control http.HandlerFunc) *stage {
	t.Helper()
	pages, err := page.New("")
	h.Check(t, err)
	s := new(stage)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Arcs-Action") != "" {
			control(w, r)
			return
		}
		s.mu.Lock()
		s.loads = append(s.loads, time.Now())
		s.mu.Unlock()
		pages.Refuse(w, r, http.StatusTooManyRequests, status)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.url = server.URL
	return s
}

func (s *stage) awaitLoads(t *testing.T, count int) (loads []time.Time) {
	t.Helper()
	h.Eventually(t, "the page has reloaded", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		loads = s.loads
		return len(loads) >= count
	})
	return loads
}

func answer(code int, status page.Status) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { page.WriteJSON(w, code, status) }
}

var third = page.Status{State: page.Waiting, Resource: "seats", Position: 3}

func TestPageThatIsRefusedAgainBacksOff(t *testing.T) {
	t.Parallel()
	s := startStage(t, third, answer(http.StatusOK, page.Status{State: page.Free}))
	_, _ = browser.Try(browser.Start(t).Person(), chromedp.Navigate(s.url)) // The first reload may interrupt it.
	loads := s.awaitLoads(t, 5)
	if took := loads[4].Sub(loads[0]); took < 3*time.Second {
		t.Errorf("four reloads took only %v", took)
	}
}

func TestPageReloadsWhenWaitingCannotHelp(t *testing.T) {
	t.Parallel()
	chromium := browser.Start(t)
	var stages []*stage
	for _, c := range []struct {
		status  page.Status
		control http.HandlerFunc
	}{
		{third, answer(http.StatusForbidden, page.Status{State: page.Anonymous})},
		{third, http.NotFound},
		{third, http.RedirectHandler("/login", http.StatusFound).ServeHTTP},
		{page.Status{State: page.Unavailable}, answer(http.StatusOK, third)},
	} {
		s := startStage(t, c.status, c.control)
		_, _ = browser.Try(chromium.Person(), chromedp.Navigate(s.url)) // The first reload may interrupt it.
		stages = append(stages, s)
	}
	for _, s := range stages {
		s.awaitLoads(t, 2)
	}
}

func TestEstimateIsUpdated(t *testing.T) {
	t.Parallel()
	s := startStage(t, third, answer(http.StatusOK, page.Status{State: page.Waiting, Position: 2, EstimateSeconds: 601}))
	tab := browser.Start(t).Person()
	tab.Open(s.url)
	tab.AwaitText("about 15 minutes")
}

// TestEveryStateFitsTheScreen also saves screenshots, if ARCS_SCREENSHOTS names a directory.
func TestEveryStateFitsTheScreen(t *testing.T) {
	t.Parallel()
	tab := browser.Start(t).Person()
	for _, c := range []struct {
		name, language string
		status         page.Status
	}{
		{"waiting", "en", page.Status{State: page.Waiting, Position: 3, EstimateSeconds: 250}},
		{"german", "de", page.Status{State: page.Waiting, Position: 199999, EstimateSeconds: 9000, Lost: "max_hold"}},
		{"japanese", "ja", third},
		{"full", "fr", page.Status{State: page.Full, Lost: "idle"}},
		{"locked", "en", page.Status{State: page.Full, Exclusive: true, Takeover: true, Holders: []string{"alice.with.a.long.address@department.example.com"}}},
		{"turn", "en", page.Status{State: page.Free, Lost: "takeover"}},
		{"form", "en", third},
		{"unavailable", "en", page.Status{State: page.Unavailable}},
		{"cookies", "en", page.Status{State: page.CookiesNeeded}},
		{"anonymous", "es", page.Status{State: page.Anonymous}},
		{"limit", "en", page.Status{State: page.Limit, Detail: "The queue is full."}},
		{"bad", "en", page.Status{State: page.BadRequest, Detail: "The resource's name is too long."}},
	} {
		s := startStage(t, c.status, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		tab.SetHeader("Accept-Language", c.language)
		if c.name == "form" {
			tab.Open(`data:text/html,<form method=post action="` + s.url + `"><input name=title value="Release notes">` +
				`<textarea name=content>What changed%0A%0AThe export is faster.</textarea><button>Save</button>`)
			tab.Click("button")
		} else {
			tab.Open(s.url)
		}
		tab.Await(`document.readyState == "complete" && document.documentElement.lang == "` + c.language + `"`)
		for _, screen := range []struct {
			name, scheme string
			width        int64
		}{{"light", "light", 760}, {"dark", "dark", 760}, {"phone", "light", 320}} {
			tab.Do(chromedp.EmulateViewport(screen.width, 600))
			browser.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}})
			if width := browser.Eval[int64](tab, "document.documentElement.scrollWidth"); width > screen.width {
				t.Errorf("%s is %d wide on a screen of %d", c.name, width, screen.width)
			}
			if dir := os.Getenv("ARCS_SCREENSHOTS"); dir != "" {
				tab.Screenshot(filepath.Join(dir, c.name+"-"+screen.name+".png"))
			}
		}
	}
	if faults := tab.Faults(); len(faults) > 0 {
		t.Errorf("the pages had faults: %q", faults)
	}
}
