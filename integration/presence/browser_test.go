//go:build ci

package presence

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	threshold      = 6 * time.Second
	shortThreshold = "threshold 6s"
	warning        = "Are you still there?"
	lostByIdleness = "while you were idle"
	queued         = "You are in the queue"
)

// inEachBrowser runs a test at a name that is not localhost too, where browsers send fewer headers.
func inEachBrowser(t *testing.T, gates string, test func(*site, tab)) {
	t.Helper()
	for _, name := range []string{"Chromium", "Chromium on plain HTTP", "Firefox on plain HTTP"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSite(t, gates)
			if strings.HasSuffix(name, "HTTP") {
				s.base = strings.Replace(s.URL, "127.0.0.1", browser.PlainHost, 1)
			}
			if strings.HasPrefix(name, "Firefox") {
				test(s, browser.StartFirefox(t).Person())
			} else {
				test(s, s.person())
			}
		})
	}
}

// awaitWhileBobWaits keeps bob's place without taking the seat, so a warning stays until it is seen.
func (s *site) awaitWhileBobWaits(path string, tab tab, expression string) {
	s.t.Helper()
	h.Eventually(s.t, expression, func() bool {
		s.Send(h.Action("status", as("bob", path)))
		return tab.Is(expression)
	})
}

func TestATypistKeepsTheLockAndLosesNothingWithIt(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, lock(shortThreshold), func(s *site, alice tab) {
		s.open(alice, "alice", "/edit/a")
		alice.Is(`document.querySelector("textarea").focus()`)
		typed := ""
		s.keepsOut("/edit/a", threshold*3/2, func() {
			alice.Press("x")
			typed += "x"
		})
		s.awaitWhileBobWaits("/edit/a", alice, browser.OverlaySays(warning)+` && document.activeElement.name == "text"`)
		s.letsBobIn("/edit/a")
		s.await(alice, browser.OverlaySays(lostByIdleness))
		h.ExpectStanding(s.t, s.Send(h.Action("status", as("alice", "/edit/a"))), "full", 0)

		s.bobEnters("/edit/a")
		alice.Press(" ")
		s.await(alice, browser.OverlaySays(queued))
		s.release("bob", "/edit/a")
		s.await(alice, "!"+browser.Overlay)
		s.expectHolders("doc:a", "alice")
		alice.Press("y")
		s.await(alice, `document.querySelector("textarea").value == "`+typed+`y"`)
	})
}

func TestAClosedEditorGivesWay(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, lock(), func(s *site, alice tab) {
		s.open(alice, "alice", "/edit/a")
		s.awaitTicket(alice)
		alice.Is(`document.querySelector("a").click()`)
		s.letsBobIn("/edit/a")
		s.open(alice, "alice", "/edit/b")
		s.awaitTicket(alice)
		alice.Quit()
		s.letsBobIn("/edit/b")
	})
}

func TestALockLastsUntilItsLastPageHasGone(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock())
	s.page("/edit/a/spa", editor+`<script>document.querySelector("a").onclick = () => (history.pushState(0, "", "/home"), false)</script>`)
	first := s.person()
	s.open(first, "alice", "/edit/a")
	second := first.Sibling()
	s.open(second, "alice", "/edit/a")
	s.awaitTicket(second)
	second.Quit()
	// The reply to a form is the editor again, as after a preview.
	first.Click("button")
	s.keepsOut("/edit/a", 7*time.Second, func() {})
	s.open(first, "alice", "/edit/a/spa")
	s.awaitTicket(first)
	first.Click("a")
	s.letsBobIn("/edit/a")
}

func TestALockThatOnlyAFormNames(t *testing.T) {
	t.Parallel()
	s := startSite(t, "@form method POST\n"+gate("@form doc:{path} 1"))
	alice := s.person()
	alice.Open(s.base + "/login?user=alice&to=/a")
	alice.Click("button")
	s.await(alice, greeted)
	s.expectHolders("doc:/a", "alice")
	alice.Quit()
	bobsForm := as("bob", "/a")
	bobsForm.Method = http.MethodPost
	h.Eventually(t, "bob gets in", func() bool { return s.Send(bobsForm).Status == h.Admitted })
}

func TestThePanelTakesOverALockThatOnlyAFormNames(t *testing.T) {
	t.Parallel()
	s := startSite(t, "header >Content-Security-Policy \"default-src cdn.test data:\"\n@form {\nmethod POST\narcs_form text\n}\n"+
		gate("@form doc:{path} 1", "takeover", "show_holders", "page_color 8a3b12", shortThreshold))
	alice := s.person()
	alice.Open(s.base + "/login?user=alice&to=/a")
	alice.Click("button")
	s.await(alice, greeted)
	s.Expect(http.StatusOK, h.Action("takeover", as("bob", "/a?arcs_method=POST&text=")))
	alice.Press("x")
	s.await(alice, browser.OverlaySays("taken over")+" && "+browser.OverlaySays("bob"))
	alice.Record("panel-color")
	alice.ClickOverlay("Continue")
	alice.ClickOverlay("Take over")
	s.await(alice, "!"+browser.Overlay)
	s.expectHolders("doc:/a", "alice")
}

func TestThePageAfterASaveLeavesTheLockAlone(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock("release method POST"))
	s.page("POST /edit/a", `<!doctype html><link rel="icon" href="data:,">Saved`)
	alice := s.person()
	s.open(alice, "alice", "/edit/a")
	alice.Click("button")
	s.await(alice, `performance.getEntriesByType("resource").some((r) => r.name.includes("arcs_action=input")) && document.body.innerText == "Saved"`)
	for range 5 {
		alice.Press("x")
		time.Sleep(200 * time.Millisecond)
	}
	s.expectHolders("doc:a")
	s.await(alice, "!"+browser.Overlay)
}

func TestAnOlderTabCannotSaveOverANewerOne(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock("release method POST"))
	s.app.Handle("POST /edit/a", http.RedirectHandler("/home", http.StatusSeeOther))
	older := s.person()
	s.open(older, "alice", "/edit/a")
	newer := older.Sibling()
	s.open(newer, "alice", "/edit/a")
	newer.Click("button")
	newer.Await(`location.pathname == "/home"`)
	older.Type("textarea", "older text")
	older.Click("button")
	older.Await(`performance.getEntriesByType("navigation")[0].responseStatus == 409`)
}

func TestAClosedTabGivesWayButOneThatWasSentElsewhereDoesNot(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 5"))
	bank := "http://" + strings.Replace(h.StartBackend(t, s.app), "127.0.0.1", browser.PlainHost, 1)
	payer, closer := s.person(), s.person()
	s.open(payer, "payer", "/")
	payer.Is(`location = "` + bank + `"`)
	// These pages set out for the bank before the gate's script runs, and live on until the bank answers.
	s.app.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(2 * time.Second) })
	for _, way := range [][2]string{
		{"redirected", `<script>location = "` + bank + `/slow"</script>`},
		{"posted", `<form method="post" action="` + bank + `/slow"></form><script>document.forms[0].submit()</script>`},
	} {
		user, tab := way[0], s.person()
		s.page("/"+user, way[1])
		s.open(tab, user, "/")
		tab.Is(`location = "/` + user + `"`)
		s.await(tab, `location.pathname == "/slow"`)
	}
	// This page goes before its first report, so it abandons its seats.
	hasty := s.person()
	s.page("/hasty", leavesBeforeIdle(bank+"/gone"))
	hasty.Is(`location = "` + s.base + `/login?user=hasty&to=/hasty"`)
	s.await(hasty, `location.pathname == "/gone"`)
	s.open(closer, "closer", "/")
	closer.Click("a")
	s.await(closer, `location.pathname == "/home" && `+greeted)
	s.awaitTicket(closer)
	closed := time.Now()
	closer.Quit()
	s.letsBobIn("/")
	if waited := time.Since(closed); waited < 29*time.Second {
		t.Fatalf("the seat went after %v", waited)
	}
	s.expectHolders("seats", "payer", "redirected", "posted", "hasty", "bob")
	s.Expect(h.Full, as("carol", "/"))
}

// busyPage polls, and keeps a socket open on which it sends without rest.
const busyPage = editor + `<script>
	const connect = () => (window.socket = new WebSocket("/socket")).onclose = () => setTimeout(connect, 100);
	connect();
	setInterval(() => { socket.readyState == 1 && socket.send("ping"); fetch("/poll"); }, 300);
</script>`

func TestUnderActivityInputOnlyPeopleCount(t *testing.T) {
	t.Parallel()
	inEachBrowser(t, gate("seats 1", shortThreshold, "activity input"), func(s *site, alice tab) {
		s.page("/busy", busyPage)
		s.open(alice, "alice", "/busy")
		s.keepsOut("/", threshold*3/2, func() { alice.Press("x") })
		s.letsBobIn("/")
		s.await(alice, browser.OverlaySays(lostByIdleness)+" && socket.readyState == 0")
		s.release("bob", "/")
		time.Sleep(time.Second)
		s.expectHolders("seats")
		alice.Press("x")
		s.await(alice, "!"+browser.Overlay+" && socket.readyState == 1")
	})
}

func TestUnderActivityInputOtherClientsCount(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1", shortThreshold, "activity input"))
	s.open(s.person(), "alice", "/")
	s.keepsOut("/", threshold*3/2, func() { s.Expect(h.Admitted, as("alice", "/repository.git")) })
}

func TestInputInAFrameCounts(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1", shortThreshold))
	s.page("/framed", `<!doctype html><iframe srcdoc="<textarea></textarea>"></iframe><iframe src="/home"></iframe>`)
	alice := s.person()
	s.open(alice, "alice", "/framed")
	alice.Is(`frames[0].document.querySelector("textarea").focus()`)
	s.keepsOut("/", threshold*3/2, func() { alice.Press("x") })
	s.awaitWhileBobWaits("/", alice, browser.OverlaySays(warning)+` && !frames[1].document.querySelector("arcs-presence")`)
}

func TestMaxHoldWarnsAndThenQueues(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1", "max_hold 8s"))
	alice := s.person()
	s.open(alice, "alice", "/")
	s.Expect(h.Full, as("bob", "/"))
	s.awaitWhileBobWaits("/", alice, browser.OverlaySays("Your time is nearly up"))
	s.letsBobIn("/")
	s.await(alice, browser.OverlaySays("Your time was up")+" && "+browser.OverlaySays(queued))
	alice.ClickOverlay("Leave the queue")
	s.await(alice, browser.OverlaySays("You have no seat"))
	alice.ClickOverlay("Look at the page")
	s.await(alice, browser.Overlay+`.matches(":popover-open")`)
	alice.Record("panel-aside")
	h.ExpectStanding(t, s.Send(h.Action("status", as("alice", "/"))), "full", 0)
}

func TestATakeoverIsUndoneOnlyByAClick(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock("takeover", "show_holders", shortThreshold))
	alice := s.person()
	s.open(alice, "alice", "/edit/a")
	s.Expect(http.StatusOK, h.Action("takeover", as("bob", "/edit/a")))
	s.await(alice, browser.OverlaySays("taken over")+" && "+browser.OverlaySays("bob"))
	alice.Press("x")
	s.bobEnters("/edit/a")
	alice.ClickOverlay("Continue")
	alice.ClickOverlay("Take over")
	s.await(alice, "!"+browser.Overlay)
	s.expectHolders("doc:a", "alice")
}

func TestAnIdlePageIsSilent(t *testing.T) {
	t.Parallel()
	s := startSite(t, gate("seats 1"))
	alice := s.person()
	const names = `Object.getOwnPropertyNames(window).join()`
	s.open(alice, "alice", "/")
	before := len(alice.Requests())
	time.Sleep(3 * time.Second)
	if later := alice.Requests()[before:]; len(later) > 0 || alice.Is(`document.querySelector("script, arcs-presence")`) {
		t.Fatalf("the page has traces of the script, or sent %v", later)
	}
	with := browser.Eval[string](alice, names)
	s.page("/bare", editor, "Cache-Control", "no-transform")
	alice.Open(s.base + "/bare")
	if without := browser.Eval[string](alice, names); !slices.Equal(strings.Split(with, ","), strings.Split(without, ",")) {
		t.Fatal("the script took a global name")
	}
}

func TestOnlyALockPageThatIsLookedAtEnters(t *testing.T) {
	t.Parallel()
	s := startSite(t, lock())
	s.Expect(h.Admitted, as("bob", "/edit/a"))
	alice := s.person()
	alice.Open(s.base + "/login?user=alice&to=/edit/a")
	// A headless browser shows all its tabs.
	alice.Is(`Object.defineProperty(document, "hidden", {value: true, configurable: true})`)
	s.release("bob", "/edit/a")
	time.Sleep(2 * time.Second)
	s.expectHolders("doc:a")
	alice.Is(`delete document.hidden, document.dispatchEvent(new Event("visibilitychange"))`)
	s.await(alice, greeted)
	s.expectHolders("doc:a", "alice")
}

func TestTheDemoWarnsAndQueues(t *testing.T) {
	t.Parallel()
	server := h.NewExample(t)
	example, err := os.ReadFile(h.Root(t) + "/Caddyfile.example")
	h.Check(t, err)
	server.Configure(strings.NewReplacer(":"+h.ExamplePort, ":{$PORT}", "threshold 30s", shortThreshold).Replace(string(example)))
	server.Start()
	alice := browser.Start(t).Person()
	alice.SetHeader("Authorization", h.SignedIn("alice").Header["Authorization"])
	alice.Open(server.URL)
	alice.Await(greeted)
	others := func() bool {
		return server.Send(h.SignedIn("bob")).Status == h.Admitted && server.Send(h.SignedIn("carol")).Status == h.Admitted
	}
	others()
	h.Eventually(t, "alice is warned", func() bool {
		server.Send(h.SignedIn("bob"))
		server.Send(h.Action("status", h.SignedIn("carol")))
		return alice.Is(browser.OverlaySays(warning))
	})
	alice.Record("demo-warning")
	h.Eventually(t, "carol gets in", others)
	alice.Press("x")
	alice.Await(browser.OverlaySays(queued))
	alice.Record("demo-panel")
}
