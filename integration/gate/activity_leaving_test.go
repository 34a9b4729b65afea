package gate

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/streams"
)

// eachDeparture runs a test with a request to /leave as a logout, then as a release.
func eachDeparture(t *testing.T, test func(*testing.T, streams.Site, *streams.App)) {
	t.Helper()
	for _, option := range []string{"logout", "release"} {
		t.Run(option, func(t *testing.T) {
			t.Parallel()
			app := streams.NewApp(t)
			test(t, streams.StartSite(t, h.RefusingGate("seats 1", option+" /leave")+app.Proxy()), app)
		})
	}
}

func awaitNoHolders(t *testing.T, api h.API) {
	t.Helper()
	h.Eventually(t, "the seat is given up", func() bool { return len(api.Info().Rows()) == 0 })
}

func TestLeavingEndsStreamsAndFreesTheSeat(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, site streams.Site, _ *streams.App) {
		for _, client := range site.Clients {
			awaitEnd := client.Streams()
			site.Expect(h.Full, h.Visit("rival", "/"))
			client.Get("/leave").Whole(h.Admitted)
			h.ExpectRows(t, site.API.Info())
			awaitEnd()
		}
	})
}

func TestLeavingWaitsForRequestsInFlight(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, site streams.Site, app *streams.App) {
		for _, client := range site.Clients {
			awaitEnd, slow := client.Streams(), app.Slow(client)
			client.Get("/leave").Whole(h.Admitted)
			awaitEnd()
			site.Expect(h.Full, h.Visit("rival", "/"))

			// Finishing does not take the seat back.
			slow.Finish()
			awaitNoHolders(t, site.API)
		}
		site.Expect(h.Admitted, h.Visit("rival", "/"))
	})
}

func TestNewRequestWhileLeavingKeepsTheSeat(t *testing.T) {
	t.Parallel()
	eachDeparture(t, func(t *testing.T, site streams.Site, app *streams.App) {
		client := site.Clients[0]
		slow := app.Slow(client)
		client.Get("/leave").Whole(h.Admitted)
		socket := client.Socket()
		slow.Finish()
		socket.ExpectEcho()
		site.Expect(h.Full, h.Visit("rival", "/"))
		h.ExpectHolders(t, site.API.Info(), "seats", client.User)
	})
}

func TestSocketThatReconnectsDuringLogoutKeepsNoSeat(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	site := streams.StartSite(t, h.RefusingGate("seats 1", "logout /slow")+app.Proxy())
	client := site.Clients[0]
	socket := client.Socket()
	logout := app.Slow(client)
	socket.ExpectClosed()
	socket = client.Socket()

	logout.Finish()
	awaitNoHolders(t, site.API)
	socket.ExpectClosed()
}

func TestLogoutAlwaysReachesTheAppAndGivesUpEverything(t *testing.T) {
	t.Parallel()
	server, api := h.StartSite(t, h.Gate("seats 2", "logout /logout")+h.Gate("/doc/* doc:{path.1} 1")+"handle {\nheader Set-Cookie session=\nrespond app\n}")
	server.Expect(h.Admitted, h.Visit("alice", "/doc/plan"))
	server.Expect(h.Admitted, h.Visit("bob", "/"))
	server.Expect(h.Full, h.Visit("carol", "/"))

	for _, user := range []string{"carol", "stranger", ""} {
		h.ExpectMention(t, server.Expect(h.Admitted, h.Visit(user, "/logout")).Header.Get("Set-Cookie"), "session=")
	}
	if place := server.Expect(h.Full, h.Visit("dave", "/")).Header.Get("Arcs-Position"); place != "1" {
		t.Errorf("after the only one waiting logged out, the next got the place %q", place)
	}
	server.Expect(h.Admitted, h.Visit("alice", "/logout"))
	h.ExpectRows(t, api.Info(), "bob|600", "bob|seats|2|")
}

func TestReleaseNeedsTheSeatAndASuccess(t *testing.T) {
	t.Parallel()
	app := streams.NewApp(t)
	app.HandleFunc("/conflict", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusConflict) })
	app.HandleFunc("/crash", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	app.Handle("/save", http.RedirectHandler("/", http.StatusSeeOther))
	site := streams.StartSite(t, h.RefusingGate("seats 2")+h.RefusingGate("doc 1", "release method POST")+app.Proxy())
	post := func(user, path string) h.Request {
		return h.Request{Method: http.MethodPost, Path: path, Header: h.Header{h.UserHeader: user}, Body: "text=draft"}
	}
	socket := site.Clients[0].As("alice").Socket()

	site.Expect(h.Full, post("bob", "/save"))
	site.Expect(http.StatusConflict, post("alice", "/conflict"))
	site.Expect(http.StatusBadGateway, post("alice", "/crash"))
	socket.ExpectEcho()
	h.ExpectHolders(t, site.API.Info(), "doc", "alice")

	site.Expect(http.StatusSeeOther, post("alice", "/save"))
	h.ExpectHolders(t, site.API.Info(), "doc")
	h.ExpectHolders(t, site.API.Info(), "seats", "alice")
	socket.ExpectClosed()
}
