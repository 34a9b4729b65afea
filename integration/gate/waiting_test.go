package gate

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// waitForTurn polls until the visitor has been let in.
func waitForTurn(t *testing.T, server *h.Server, visit h.Request) {
	t.Helper()
	h.Eventually(t, "the visitor gets in", func() bool {
		return h.ReadStanding(t, server.Send(h.Action("wait", visit))).State != "waiting" && server.Send(visit).Status == h.Admitted
	})
}

func TestThoseWhoCloseTheirTabsHoldNobodyUpAndKeepTheirPlaces(t *testing.T) {
	t.Parallel()
	server := startShop(t, "shop 1")
	server.Expect(h.Admitted, visitor(0))
	tabs, closeTabs := context.WithCancel(t.Context())
	defer closeTabs()
	position := func(number int) int {
		return h.ReadStanding(t, server.Send(h.Action("status", visitor(number)))).Position
	}
	for number := 1; number <= 6; number++ {
		request, err := h.Action("wait", visitor(number)).HTTP(server.URL)
		h.Check(t, err)
		go func() {
			for tabs.Err() == nil {
				if response, err := http.DefaultClient.Do(request.WithContext(tabs)); err == nil {
					response.Body.Close()
				}
			}
		}()
		h.Eventually(t, "the wait takes a place", func() bool { return position(number) == number })
	}
	h.ExpectPositionHeader(t, server.Expect(h.Full, visitor(7)), 7)
	closeTabs()
	server.Expect(http.StatusOK, h.Action("release", visitor(0)))
	waitForTurn(t, server, visitor(7))

	h.ExpectPositionHeader(t, server.Expect(h.Full, visitor(8)), 1)
	server.Kill()
	server.Start()
	h.ExpectPositionHeader(t, server.Expect(h.Full, visitor(6)), 1)
}

func TestOneAddressWithManyCookiesIsServedLast(t *testing.T) {
	t.Parallel()
	server := startShop(t, "shop 20", "per_address 5")
	for n := range 40 {
		server.Send(visitor(256 * n))
	}
	h.ExpectPositionHeader(t, server.Expect(h.Full, visitor(1)), 1)
	server.Expect(http.StatusOK, h.Action("release", visitor(0)))
	server.Expect(h.Admitted, visitor(1))
	server.Expect(http.StatusOK, h.Action("release", visitor(1)))
	server.Expect(h.Admitted, visitor(256*20))
}

func TestTheRateOutlastsACrash(t *testing.T) {
	t.Parallel()
	server := startShop(t, "shop 100", "admit 2 24h")
	server.Expect(h.Admitted, visitor(1))
	server.Expect(http.StatusOK, h.Action("release", visitor(1)))
	server.Kill()
	server.Start()
	h.ExpectPositionHeader(t, server.Expect(h.Full, visitor(2)), 1)
}

func TestNobodyLearnsAPositionBeforeTheOpening(t *testing.T) {
	t.Parallel()
	const crowd = 1100
	shop := func(opens string) string {
		return behindProxy + h.Site("arcs_gate shop 0 {\nuser {arcs.visitor}\nopens "+opens+"\n}\nrespond shop")
	}
	server := h.Start(t, shop(time.Now().Add(time.Hour).Format(time.RFC3339)))
	var arrivals sync.WaitGroup
	for worker := range 20 {
		arrivals.Go(func() {
			for n := worker; n < crowd; n += 20 {
				var got struct {
					State    string
					Position int
					OpensIn  int `json:"opens_in_seconds"`
				}
				reply, err := server.TrySend(h.AsJSON(visitor(n)))
				if err != nil || json.Unmarshal([]byte(reply.Body), &got) != nil || got.State != "waiting" || got.Position != 0 || got.OpensIn < 3000 {
					t.Errorf("got %v, %v", reply, err)
					return
				}
			}
		})
	}
	arrivals.Wait()

	h.Check(t, server.Reload(shop("2020-01-01T00:00:00Z")))
	inOrder := true
	for n, last := 0, 0; n < 400; n += 20 {
		position, _ := strconv.Atoi(server.Expect(h.Full, visitor(n)).Header.Get("Arcs-Position"))
		inOrder, last = inOrder && position > last, position
	}
	if inOrder {
		t.Error("twenty visitors are still in the order of their arrival")
	}
}
