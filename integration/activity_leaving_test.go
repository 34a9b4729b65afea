package integration

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// eachDeparture runs a test with a request to /leave as a logout, then as a release.
func eachDeparture(t *testing.T, test func(*testing.T, streamSite, *streamApp)) {
	t.Helper()
	for _, option := range []string{"logout", "release"} {
		t.Run(option, func(t *testing.T) {
			t.Parallel()
			app := newStreamApp(t)
			test(t, startStreamSite(t, gate("seats 1", option+" /leave")+app.proxy()), app)
		})
	}
}

func awaitNoHolders(t *testing.T, api h.API) {
	t.Helper()
	h.Eventually(t, "the seat is given up", func() bool { return len(api.Info().Rows()) == 0 })
}

func TestLeavingEndsStreamsAndFreesTheSeat(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, site streamSite, _ *streamApp) {
		for _, client := range site.clients {
			awaitEnd := client.streams()
			site.Expect(full, h.Visit("rival", "/"))
			client.get("/leave").whole(admitted)
			expectRows(t, site.api.Info())
			awaitEnd()
		}
	})
}

func TestLeavingWaitsForRequestsInFlight(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, site streamSite, app *streamApp) {
		for _, client := range site.clients {
			awaitEnd, slow := client.streams(), app.slow(client)
			client.get("/leave").whole(admitted)
			awaitEnd()
			site.Expect(full, h.Visit("rival", "/"))

			// Finishing does not take the seat back.
			slow.finish()
			awaitNoHolders(t, site.api)
		}
		site.Expect(admitted, h.Visit("rival", "/"))
	})
}

func TestNewRequestWhileLeavingKeepsTheSeat(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, site streamSite, app *streamApp) {
		client := site.clients[0]
		slow := app.slow(client)
		client.get("/leave").whole(admitted)
		socket := client.socket()
		slow.finish()
		socket.expectEcho()
		site.Expect(full, h.Visit("rival", "/"))
		expectHolders(t, site.api, "seats", client.user)
	})
}

func TestSocketThatReconnectsDuringLogoutKeepsNoSeat(t *testing.T) {
	t.Parallel()
	app := newStreamApp(t)
	site := startStreamSite(t, gate("seats 1", "logout /slow")+app.proxy())
	client := site.clients[0]
	socket := client.socket()
	logout := app.slow(client)
	socket.expectClosed()
	socket = client.socket()

	logout.finish()
	awaitNoHolders(t, site.api)
	socket.expectClosed()
}

func TestLogoutAlwaysReachesTheAppAndGivesUpEverything(t *testing.T) {
	t.Parallel()
	server, api := startSite(t, h.Gate("seats 2", "logout /logout")+h.Gate("/doc/* doc:{path.1} 1")+"handle {\nheader Set-Cookie session=\nrespond app\n}")
	server.Expect(admitted, h.Visit("alice", "/doc/plan"))
	server.Expect(admitted, h.Visit("bob", "/"))
	server.Expect(full, h.Visit("carol", "/"))

	for _, user := range []string{"carol", "stranger", ""} {
		expectMention(t, server.Expect(admitted, h.Visit(user, "/logout")).Header.Get("Set-Cookie"), "session=")
	}
	if place := server.Expect(full, h.Visit("dave", "/")).Header.Get("Arcs-Position"); place != "1" {
		t.Errorf("after the only one waiting logged out, the next got the place %q", place)
	}
	server.Expect(admitted, h.Visit("alice", "/logout"))
	expectRows(t, api.Info(), "bob|600", "bob|seats|2|")
}

func TestReleaseNeedsTheSeatAndASuccess(t *testing.T) {
	t.Parallel()
	app := newStreamApp(t)
	app.HandleFunc("/conflict", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusConflict) })
	app.HandleFunc("/crash", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	app.Handle("/save", http.RedirectHandler("/", http.StatusSeeOther))
	site := startStreamSite(t, gate("seats 2")+gate("doc 1", "release method POST")+app.proxy())
	post := func(user, path string) h.Request {
		return h.Request{Method: http.MethodPost, Path: path, Header: h.Header{h.UserHeader: user}, Body: "text=draft"}
	}
	socket := site.clients[0].as("alice").socket()

	site.Expect(full, post("bob", "/save"))
	site.Expect(http.StatusConflict, post("alice", "/conflict"))
	site.Expect(http.StatusBadGateway, post("alice", "/crash"))
	socket.expectEcho()
	expectHolders(t, site.api, "doc", "alice")

	site.Expect(http.StatusSeeOther, post("alice", "/save"))
	expectHolders(t, site.api, "doc")
	expectHolders(t, site.api, "seats", "alice")
	socket.expectClosed()
}
