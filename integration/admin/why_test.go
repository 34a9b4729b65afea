package admin

import (
	"net/http"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

func TestWhySaysWhatKeepsASeat(t *testing.T) {
	t.Parallel()
	app := h.ProxyTo(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/events" {
			w.Header().Set("Content-Type", "text/event-stream")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})
	server, op := cli.StartManaged(t, h.Gate("seats 1", "passive /ping")+app)
	for _, path := range []string{"/", "/ping", "/ping", "/ping", "/poll?token=secret1", "/poll?token=secret2", "/poll", "/cart;jsessionid=secret3", "/%1b[2J"} {
		server.Expect(h.Admitted, h.Visit("alice", path))
	}
	request, err := h.Visit("alice", "/events").HTTP(server.URL)
	h.Check(t, err)
	stream, err := http.DefaultClient.Do(request)
	h.Check(t, err)
	server.API("/default").Expect(1, h.Begin("alice", ""), h.Bind("alice", "cad", ""))
	server.Expect(h.Full, h.Visit("bob", "/"))

	why := cli.Squeezed(op.Run("why", "alice"))
	h.ExpectMention(t, why, "seats: current", "3 yes GET /poll", "3 no GET /ping", `"/\u001b[2J"`, "stream /events", "`passive /poll`", "A program's session keeps it")
	if strings.Contains(why+op.Run("why", "alice", "--json"), "secret") {
		t.Errorf("a query is shown: %s", why)
	}
	h.Check(t, stream.Body.Close())
	h.Eventually(t, "the stream is no longer listed", func() bool { return !strings.Contains(op.Run("why", "alice"), "OPEN SINCE") })
	h.ExpectMention(t, op.Run("why", "bob"), "number 1 in the queue")
	op.Fails(cli.ExitNotFound, "has no user", "why", "carol")
}
