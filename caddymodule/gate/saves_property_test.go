package gate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/editor"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

const (
	editingSeeds     = 25
	editingSteps     = 120
	editingThreshold = 10 * time.Second
)

func TestNoAcknowledgedSaveIsOverwritten(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(editingSeeds) {
		if lost := editAtRandom(t, seed, "doc:{http.request.uri.path}", seen); lost != "" {
			t.Fatalf("seed %d: %s", seed, lost)
		}
	}
	for _, what := range []string{"saved", "stale", "overwrote", "previewed", "taken over in a save", "crashed in a save"} {
		if seen[what] < editingSeeds/5 {
			t.Errorf("the histories have too little of %q: %v", what, seen)
		}
	}
}

// A gate with a fixed resource is a pool, which checks no save. So it shows that the histories can lose text.
func TestSavesAreOverwrittenWithoutTheCheck(t *testing.T) {
	for seed := range uint64(editingSeeds) {
		if lost := editAtRandom(t, seed, "doc", map[string]int{}); lost != "" {
			t.Log(lost)
			return
		}
	}
	t.Error("no history lost any text")
}

// nodeApp is the arcs app of one node.
type nodeApp struct {
	host.App
	rig *nodetest.Rig
}

func (a nodeApp) Node(context.Context) (*node.Node, error) { return a.rig.Node, nil }
func (a nodeApp) Running() context.Context                 { return a.rig.Context() }

// tab is an open editor. Its text is from the app's revision of that number.
type tab struct {
	revision          int
	cookie, overwrite string
}

// revision is a save that the app has stored.
type revision struct {
	acknowledged bool
	// basedOn is the latest revision that its author saw, or chose to overwrite.
	basedOn int
}

type editing struct {
	*rand.Rand
	rigs      []*nodetest.Rig
	gates     []*Gate
	tabs      map[string][]*tab
	revisions []revision
	seen      map[string]int
	story     []string
}

// Those whose name starts with "script" run the script, and keep several tabs. The others have one.
var editors = []string{"plain-ann", "plain-bob", "script-cy", "script-di"}

// editAtRandom returns the story of the first text that was lost, if any.
func editAtRandom(t *testing.T, seed uint64, resource string, seen map[string]int) (lost string) {
	t.Helper()
	ctx, cancel := caddy.NewContext(caddy.Context{Context: t.Context()})
	defer cancel()
	nodetest.WithCluster(t, func(a, b *nodetest.Rig) {
		e := &editing{Rand: rand.New(rand.NewPCG(seed, 0)), rigs: []*nodetest.Rig{a, b}, tabs: map[string][]*tab{}, revisions: []revision{{}}, seen: seen}
		for _, rig := range e.rigs {
			g := &Gate{Resource: resource, Capacity: "1", User: "{http.request.header.User}", WhenFull: refuse, Takeover: true, Threshold: new(caddy.Duration(editingThreshold))}
			nodetest.NoError(a.T, g.compile())
			g.app, g.log, g.pages, g.position = nodeApp{rig: rig}, zap.NewNop(), new(page.Pages), routes.Locate(ctx, g)
			g.enter.Application, g.release = nodetest.App, caddyhttp.MatcherSets{{caddyhttp.MatchMethod{http.MethodPost}}}
			e.gates = append(e.gates, g)
		}
		for range editingSteps {
			e.step(editors[e.IntN(len(editors))])
		}
		for number, r := range e.revisions {
			for skipped := r.basedOn + 1; skipped < number; skipped++ {
				if e.revisions[skipped].acknowledged {
					lost = fmt.Sprintf("revision %d overwrote %d unseen:\n%s", number, skipped, strings.Join(e.story, "\n"))
				}
			}
		}
		time.Sleep(time.Minute) // The timers of requests that were cut run out.
	})
	return lost
}

func (e *editing) step(user string) {
	tabs := e.tabs[user]
	switch choice := e.IntN(20); {
	case choice == 0:
		e.rigs[e.IntN(2)].Crash(time.Duration(e.IntN(3)) * time.Second)
	case choice < 3:
		time.Sleep(time.Duration(e.IntN(4)) * editingThreshold)
	case choice < 7:
		e.takeOver(user)
	case choice < 10 || len(tabs) == 0:
		e.open(user)
	case choice == 10:
		e.tabs[user] = tabs[1:]
		e.send(e.IntN(2), user, http.MethodGet, http.Header{actionHeader: {releaseAction}}, func(http.ResponseWriter, *http.Request) {})
	case choice < 13:
		// Someone who types sends drafts or polls, which must not make their text count as new.
		e.send(e.IntN(2), user, []string{http.MethodGet, http.MethodPut}[e.IntN(2)], http.Header{"Sec-Fetch-Mode": {"cors"}}, func(http.ResponseWriter, *http.Request) {})
	default:
		e.save(user, tabs[e.IntN(len(tabs))], true)
	}
}

// send returns the reply, or nil if the node crashed or broke it off.
func (e *editing) send(to int, user, method string, header http.Header, app http.HandlerFunc) (got *httptest.ResponseRecorder) {
	w, r, before := httptest.NewRecorder(), httptest.NewRequest(method, "/plan", nil), e.rigs[to].Node
	r.Header = header
	r.Header.Set("User", user)
	defer func() {
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			panic(p)
		}
		e.story = append(e.story, fmt.Sprintf("node %d: %s %v: %d, at revision %d", to, method, header, w.Code, len(e.revisions)-1))
	}()
	err := e.gates[to].ServeHTTP(w, caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, nil), caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		if !isQuestion(r) {
			app(w, r)
		}
		return nil
	}))
	if err != nil || e.rigs[to].Node != before {
		return nil
	}
	return w
}

func (e *editing) takeOver(user string) {
	e.send(e.IntN(2), user, http.MethodGet, http.Header{actionHeader: {takeoverAction}}, nil)
}

func (e *editing) open(user string) {
	scripted, opened := strings.HasPrefix(user, "script"), new(tab)
	if !scripted {
		e.tabs[user] = nil
	}
	got := e.send(e.IntN(2), user, http.MethodGet, http.Header{"Accept": {"text/html"}}, func(w http.ResponseWriter, r *http.Request) {
		if opened.revision = len(e.revisions) - 1; scripted {
			opened.cookie = caddyhttp.GetVar(r.Context(), stackVar).(*stack).latest.lock.pageCookie()
		}
		w.WriteHeader(http.StatusOK)
	})
	if got != nil && got.Code == http.StatusOK {
		e.tabs[user] = append(e.tabs[user], opened)
	}
}

// save may have others act, or the node crash, while the app has the request. Those others cannot do the same.
func (e *editing) save(user string, from *tab, eventful bool) {
	to, stored := e.IntN(2), 0
	meanwhile := func() {
		switch choice, rival := e.IntN(10), editors[e.IntN(len(editors))]; {
		case !eventful:
		case choice == 0:
			e.rigs[to].Crash(0)
			e.seen["crashed in a save"]++
		case choice < 3 && rival != user:
			e.takeOver(rival)
			e.open(rival)
			if tabs := e.tabs[rival]; len(tabs) > 0 && e.IntN(2) == 0 {
				e.save(rival, tabs[len(tabs)-1], false)
			}
			e.seen["taken over in a save"]++
		}
	}
	header := http.Header{"Cookie": {from.cookie}, editor.OverwriteHeader: {from.overwrite}}
	got := e.send(to, user, http.MethodPost, header, func(w http.ResponseWriter, _ *http.Request) {
		meanwhile()
		choice := e.IntN(8)
		if choice > 1 {
			e.revisions = append(e.revisions, revision{basedOn: from.revision})
			stored = len(e.revisions) - 1
			from.revision = stored
		}
		meanwhile()
		switch choice {
		case 0:
			w.WriteHeader(http.StatusUnprocessableEntity)
		case 1, 2:
			// The first is a preview, and the second an app that goes on editing after a save.
			fmt.Fprint(w, "<textarea></textarea>")
			e.seen["previewed"]++
		default:
			w.WriteHeader(http.StatusSeeOther)
		}
	})
	switch {
	case got == nil:
	case got.Code < http.StatusBadRequest && stored > 0:
		e.revisions[stored].acknowledged = true
		if e.seen["saved"]++; from.overwrite != "" {
			e.seen["overwrote"]++
		}
		from.overwrite = ""
	case got.Code == http.StatusConflict:
		if e.seen["stale"]++; eventful && e.IntN(2) == 0 {
			from.overwrite, from.revision = got.Header().Get(editor.OverwriteHeader), len(e.revisions)-1
		}
	}
}
