package docs

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
)

var (
	recipeSite     = regexp.MustCompile(`(?m)^\w+\.example\.com \{$`)
	recipeUpstream = regexp.MustCompile(`localhost:\d+`)
)

// startRecipe starts the Caddyfile of a page in docs/recipes, with only its
// addresses changed. Each upstream is a server that runs the handler, which
// learns the address written on the page. A second site serves the API.
func startRecipe(t *testing.T, page string, upstream func(written string, w http.ResponseWriter, r *http.Request)) (*h.Server, h.API) {
	t.Helper()
	return startRecipePart(t, page, 0, upstream)
}

// startRecipePart is startRecipe for any of a page's Caddyfiles, counted from 0.
func startRecipePart(t *testing.T, page string, part int, upstream func(written string, w http.ResponseWriter, r *http.Request)) (*h.Server, h.API) {
	t.Helper()
	blocks := slices.DeleteFunc(markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "docs", "recipes", page)),
		func(block markdown.CodeBlock) bool { return block.Language != "caddyfile" })
	if len(blocks) <= part || len(recipeSite.FindAllString(blocks[part].Text, -1)) != 1 {
		t.Fatalf("%s must have a Caddyfile number %d, with one site", page, part+1)
	}
	config := recipeSite.ReplaceAllLiteralString(blocks[part].Text, "http://127.0.0.1:{$PORT} {\nbind 127.0.0.1")
	config = recipeUpstream.ReplaceAllStringFunc(config, func(written string) string {
		return h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { upstream(written, w, r) }))
	})
	server := h.Start(t, config+"http://localhost:{$PORT} {\nbind 127.0.0.1\narcs_api\n}\n")
	api := server.API("/default")
	api.Header = h.Header{"Host": "localhost"}
	return server, api
}

func plainApp(_ string, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the app") }

// occupy fills seats for more people than a page lists, as guest0, guest1 and so on.
func occupy(api h.API, resource string, seats int) {
	for n := range seats {
		guest := fmt.Sprint("guest", n)
		api.Expect(1, h.Begin(guest, ""), h.Bind(guest, resource, "1000"))
	}
}

func asPage(visit h.Request) h.Request { return visit.With("Accept", "text/html") }

func TestRecipeConcurrentUsers(t *testing.T) {
	t.Parallel()
	server, api := startRecipe(t, "concurrent-users.md", plainApp)
	occupy(api, "seats", 19)
	server.Expect(http.StatusUnauthorized, h.Request{Path: "/"})
	h.ExpectMention(t, server.Expect(h.Admitted, h.SignedIn("alice")).Body, "the app")
	refusal := server.Expect(h.Full, asPage(h.SignedIn("bob")))
	h.ExpectMention(t, refusal.Body, "You are in the queue")
	h.ExpectPositionHeader(t, refusal, 1)

	wait := h.StartWait(t, server, h.SignedIn("bob"))
	api.Expect(1, h.End("guest0"))
	h.ExpectStanding(t, wait(), "free", 1)
	server.Expect(h.Admitted, h.SignedIn("bob"))
}

func TestRecipeEditLocks(t *testing.T) {
	t.Parallel()
	server, api := startRecipe(t, "edit-locks.md", func(_ string, w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.FormValue("text") == "" {
			w.WriteHeader(http.StatusUnprocessableEntity)
		}
	})
	open := func(user, path string) h.Request {
		return asPage(h.Request{Path: path, Header: h.SignedIn(user).Header})
	}
	save := func(user, text string) h.Request {
		request := open(user, "/edit/plan").With("Content-Type", "application/x-www-form-urlencoded")
		request.Method, request.Body = http.MethodPost, "text="+text
		return request
	}
	server.Expect(h.Admitted, open("alice", "/edit/Plan"))
	server.Expect(h.Admitted, open("bob", "/view/plan"))
	server.Expect(h.Admitted, open("bob", "/edit/notes"))
	h.ExpectMention(t, server.Expect(h.Full, open("bob", "/edit/plan")).Body, "alice", "Take over")

	server.Expect(http.StatusOK, h.Action("takeover", open("bob", "/edit/plan")))
	h.ExpectMention(t, server.Expect(h.Full, save("alice", "my+only+draft")).Body, "Nothing was sent", "my only draft")

	server.Expect(http.StatusUnprocessableEntity, save("bob", ""))
	server.Expect(h.Full, open("alice", "/edit/plan"))
	server.Expect(h.Admitted, save("bob", "done"))
	h.Eventually(t, "the save frees the lock", func() bool { return len(api.Info().Holders("doc:plan")) == 0 })
	server.Expect(http.StatusConflict, save("alice", "my+only+draft"))
	server.Expect(h.Admitted, h.Request{Path: "/edit/plan", Header: h.BasicCredentials("alice", "demo")})
	server.Expect(h.Admitted, save("alice", "my+only+draft"))
	h.ExpectHolders(t, api.Info(), "doc:notes", "bob")
}

func TestRecipeDevices(t *testing.T) {
	t.Parallel()
	server, _ := startRecipe(t, "devices.md", plainApp)
	device := func(account string) h.Request { return h.WithVisitorCookie(t, server, h.SignedIn(account)) }
	laptop, phone, tablet := device("alice"), device("alice"), device("alice")
	server.Expect(h.Admitted, laptop)
	server.Expect(h.Admitted, phone)
	h.ExpectMention(t, server.Expect(h.Full, asPage(tablet)).Body, "Take over")
	server.Expect(h.Admitted, device("bob"))

	server.Expect(h.Admitted, laptop)
	server.Expect(http.StatusOK, h.Action("takeover", tablet))
	server.Expect(h.Admitted, tablet)
	server.Expect(h.Admitted, laptop)
	h.ExpectMention(t, server.Expect(h.Full, phone).Body, "taken over")
}

func TestRecipeSale(t *testing.T) {
	t.Parallel()
	server, _ := startRecipePart(t, "waiting-room.md", 1, plainApp)
	early := server.Expect(h.Full, asPage(h.WithVisitorCookie(t, server, h.Request{Path: "/"})))
	h.ExpectMention(t, early.Body, "Opens in", "a random place", "Tickets for Saturday")
	h.ExpectPositionHeader(t, early, 0)
}

func TestRecipeWaitingRoom(t *testing.T) {
	t.Parallel()
	server, api := startRecipe(t, "waiting-room.md", plainApp)
	newVisitor := func() h.Request { return h.WithVisitorCookie(t, server, h.Request{Path: "/"}) }
	for range 500 {
		server.Expect(h.Admitted, newVisitor())
	}
	server.Expect(h.Full, h.Request{Path: "/"}.With("User-Agent", "Examplebot"))
	server.Expect(h.Admitted, h.Request{Path: "/robots.txt"})
	server.Expect(h.Admitted, h.Request{Path: "/health"})
	server.Expect(h.Admitted, h.Request{Method: http.MethodPost, Path: "/webhooks/paid"})

	first, second := newVisitor(), newVisitor()
	h.ExpectPositionHeader(t, server.Expect(h.Full, first), 1)
	h.ExpectPositionHeader(t, server.Expect(h.Full, second), 2)
	api.Expect(1, h.End(api.Info().Holders("shop")[0]))
	server.Expect(h.Full, second)
	server.Expect(h.Admitted, first)
}

func TestRecipeStaffSeats(t *testing.T) {
	t.Parallel()
	server, api := startRecipe(t, "staff-seats.md", plainApp)
	occupy(api, "seats", 18)
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.SignedIn("bob")), 1)
	server.Expect(h.Admitted, h.SignedIn("alice"))
	server.Expect(h.Admitted, h.SignedIn("carol"))

	// With all twenty taken, staff wait ahead of someone who came earlier.
	api.Expect(1, h.End("carol"), h.Begin("program", ""), h.Bind("program", "seats", "20"))
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.SignedIn("carol")), 1)
	h.ExpectPositionHeader(t, server.Expect(h.Full, h.SignedIn("bob")), 2)
	api.Expect(1, h.End("program"))
	server.Expect(h.Admitted, h.SignedIn("carol"))

	api.Expect(1, h.End("guest0"), h.End("guest1"))
	server.Expect(h.Full, h.SignedIn("bob"))
	api.Expect(1, h.End("guest2"))
	server.Expect(h.Admitted, h.SignedIn("bob"))
}

func TestRecipePrivateBackends(t *testing.T) {
	t.Parallel()
	server, api := startRecipe(t, "private-backends.md", func(written string, w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, written, " ", r.Header.Get("X-Fence"))
	})
	expectDesk := func(user string, seat int) (fence uint64) {
		t.Helper()
		reply := server.Expect(h.Admitted, h.SignedIn(user).With("X-Fence", "forged"))
		if _, err := fmt.Sscanf(reply.Body, fmt.Sprintf("localhost:%d %%d", 3000+seat), &fence); err != nil {
			t.Fatalf("%s, seat %d: got %v: %v", user, seat, reply, err)
		}
		return fence
	}
	for seat := range 9 {
		expectDesk("alice", seat)
		api.Expect(1, h.End("alice"))
		occupy(api, "desks", seat+1)
	}
	alice := expectDesk("alice", 9)
	server.Expect(h.Full, h.SignedIn("bob"))

	server.Kill()
	server.Start()
	api.Expect(1, h.End("guest4"))
	if bob, again := expectDesk("bob", 4), expectDesk("alice", 9); bob <= alice || again != alice {
		t.Errorf("got the fences %d and %d, and %d for the first again", alice, bob, again)
	}
}

func TestRecipeSizing(t *testing.T) {
	t.Parallel()
	server, api := startRecipe(t, "sizing.md", plainApp)
	occupy(api, "seats", 19)
	server.Expect(h.Admitted, h.SignedIn("alice"))
	h.ExpectMention(t, server.Expect(h.Admitted, h.SignedIn("bob")).Body, "the app")

	line := server.AwaitLog("would refuse")
	h.ExpectMention(t, line.Line, `"level":"info"`)
	sample := markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "docs", "recipes", "sizing.md"))[1].Text
	h.ExpectMention(t, line.Line, strings.Split(strings.ReplaceAll(strings.Trim(sample, "{}\n"), ": ", ":"), ", ")...)
}

func TestRecipeForwardAuth(t *testing.T) {
	t.Parallel()
	server, api := startRecipe(t, "forward-auth.md", func(written string, w http.ResponseWriter, r *http.Request) {
		switch session, err := r.Cookie("session"); {
		case written == "localhost:3000":
			fmt.Fprint(w, "the app for ", r.Header.Get("Remote-User"))
		case err != nil || r.URL.Path != "/verify":
			http.Redirect(w, r, "/login", http.StatusFound)
		default:
			w.Header().Set("Remote-User", session.Value)
		}
	})
	as := func(user, path string) h.Request { return h.Request{Path: path}.With("Cookie", "session="+user) }
	occupy(api, "seats", 19)
	server.Expect(http.StatusFound, h.Request{Path: "/"}.With("Remote-User", "alice"))
	h.ExpectMention(t, server.Expect(h.Admitted, as("Alice", "/")).Body, "the app for Alice")
	server.Expect(h.Admitted, as("alice", "/"))
	server.Expect(http.StatusForbidden, as("", "/").With("Remote-User", "alice"))
	server.AwaitLog("request has no user")
	h.ExpectPositionHeader(t, server.Expect(h.Full, as("bob", "/").With("Remote-User", "alice")), 1)

	// One request at a time: with several, forward_auth's spare dials trip the
	// race detector inside Caddy, gate or no gate.
	server.Expect(h.Admitted, as("alice", "/logout"))
	h.ExpectStanding(t, h.StartWait(t, server, as("bob", "/"))(), "free", 1)
	server.Expect(h.Admitted, as("bob", "/"))
}
