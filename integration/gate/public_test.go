package gate

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
)

// behindProxy lets a test give each client an address of its own.
const behindProxy = "{\nservers {\ntrusted_proxies static 127.0.0.1/32\n}\n}\n"

// startShop starts a visitor gate before an app that answers every method alike.
func startShop(t *testing.T, arguments string, options ...string) *h.Server {
	t.Helper()
	return h.Start(t, shopConfig(arguments, options...))
}

func shopConfig(arguments string, options ...string) string {
	return behindProxy + h.Site(fmt.Sprintf("arcs_gate %s {\nuser {arcs.visitor}\n%s\n}\n", arguments, strings.Join(options, "\n"))+
		"header Access-Control-Allow-Origin *\nrespond `shop {uri}`")
}

func from(address int, r h.Request) h.Request {
	r.Path = cmp.Or(r.Path, "/")
	return r.With("X-Forwarded-For", fmt.Sprintf("192.0.2.%d", address))
}

// visitor is a request from someone who already has a cookie.
func visitor(number int) h.Request {
	return from(number%256, h.Request{}).With("Cookie", fmt.Sprintf("arcs_visitor=%032x", number))
}

// follow follows redirects, and returns the last URL too. The jar may be nil.
func follow(t *testing.T, base string, jar http.CookieJar, r h.Request) (h.Reply, string) {
	t.Helper()
	request, err := r.HTTP(base)
	h.Check(t, err)
	response, err := (&http.Client{Jar: jar, Timeout: h.Patience}).Do(request)
	h.Check(t, err)
	defer response.Body.Close()
	reply, err := h.ReadReply(response)
	h.Check(t, err)
	return reply, response.Request.URL.RequestURI()
}

func newJar(t *testing.T) http.CookieJar {
	t.Helper()
	jar, err := cookiejar.New(nil)
	h.Check(t, err)
	return jar
}

func TestClientsWithoutCookiesGetTheirURLWhileThereIsRoom(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"", "when_full allow", "anonymous pass"} {
		server := startShop(t, "shop 2", option)
		crawler := from(1, h.Request{Path: "/product?a"}).With("User-Agent", "Mozilla/5.0 (compatible; Examplebot/2.1)")
		for range 3 {
			h.ExpectMention(t, server.Expect(h.Admitted, crawler).Body, "shop /product?a")
			if reply, at := follow(t, server.URL, nil, from(2, h.Request{Path: "/product?a"})); reply.Body != "shop /product?a" || at != "/product?a" {
				t.Fatalf("%s: got %v at %s", option, reply, at)
			}
		}
		server.Expect(h.Admitted, from(3, h.Request{Path: "/robots.txt"}))
		if option != "" {
			server.Expect(h.Admitted, from(3, crawler))
			continue
		}
		if later := server.Expect(h.Full, from(3, crawler)); later.Header.Get("Retry-After") == "" {
			t.Errorf("got %v", later.Header)
		}
		h.ExpectPositionHeader(t, server.Expect(h.Full, visitor(4)), 1)
		crawler.Path = "/robots.txt?page=product"
		server.Expect(h.Full, from(3, crawler))
	}
}

var preflight = h.Request{Method: http.MethodOptions, Path: "/api", Header: h.Header{
	"Origin": "https://www.example.com", "Access-Control-Request-Method": "POST",
}}

func TestWhatABrowserSendsWithoutCookiesPassesOnlyBesideItsSeat(t *testing.T) {
	t.Parallel()
	server := startShop(t, "shop 1")
	server.Expect(h.Admitted, visitor(1))
	call := h.Request{Method: http.MethodPost, Path: "/api", Header: h.Header{"Origin": "https://www.example.com", "Sec-Fetch-Mode": "cors", "Sec-Fetch-Site": "same-site"}}
	manifest := h.Request{Path: "/manifest.json", Header: h.Header{"Sec-Fetch-Mode": "cors", "Sec-Fetch-Site": "same-origin"}}
	for _, r := range []h.Request{call, manifest} {
		for address, want := range map[int]int{1: h.Admitted, 2: h.Full} {
			if reply, _ := follow(t, server.URL, nil, from(address, r)); reply.Status != want {
				t.Errorf("%s from address %d: got %v", r.Path, address, reply)
			}
		}
	}
	byHeader := h.Start(t, h.Site(h.Gate("seats 0")+"header Access-Control-Allow-Origin *\nrespond shop"))
	for _, gate := range []*h.Server{server, byHeader} {
		if reply := gate.Expect(http.StatusOK, from(2, preflight)); reply.Body != "" || reply.Header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("a preflight got %v with %v", reply, reply.Header)
		}
	}
	withBody, asGet := from(2, preflight), from(2, preflight)
	withBody.Body, asGet.Method = "order=1", http.MethodGet
	overridden := from(2, preflight)
	overridden.Path += "?%5Fmethod=POST"
	for _, r := range []h.Request{withBody, asGet, overridden, from(2, preflight).With("Cookie", "session=1")} {
		server.Expect(h.Full, r)
	}
}

// crossOriginCall is what a page's script sends to another host of its site.
var crossOriginCall = from(1, h.Request{Method: http.MethodPost, Path: "/api", Header: h.Header{
	"Origin": "https://www.example.com", "Sec-Fetch-Mode": "cors", "Sec-Fetch-Site": "same-site", "X-Forwarded-Proto": "https",
}})

func TestASeatIsNotSharedWithWhatNoBrowserSendsWithoutCookies(t *testing.T) {
	t.Parallel()
	server := startShop(t, "shop 1")
	server.Expect(h.Admitted, visitor(1))
	payment := crossOriginCall.With("Sec-Fetch-Mode", "navigate").With("Sec-Fetch-Site", "cross-site").With("Cookie", "session=1")
	linked := from(1, h.Request{}).With("Referer", "https://www.example.com/")
	for name, c := range map[string]struct {
		h.Request
		want int
	}{
		"a call":                           {crossOriginCall, h.Admitted},
		"a call with the app's session":    {crossOriginCall.With("Cookie", "session=1"), h.Full},
		"a call for a page":                {crossOriginCall.With("Accept", "text/html,*/*"), h.Full},
		"a return from payment over HTTP":  {payment.With("X-Forwarded-Proto", "http"), h.Admitted},
		"a return from payment over HTTPS": {payment, h.Full},
		"only a Referer over HTTP":         {linked, h.Admitted},
		"only a Referer over HTTPS":        {linked.With("X-Forwarded-Proto", "https"), h.Full},
	} {
		if reply, _ := follow(t, server.URL, nil, c.Request); reply.Status != c.want {
			t.Errorf("%s: got %d, want %d", name, reply.Status, c.want)
		}
	}
}

func TestASeatIsSharedOnlyWhileItIsCurrentAndTheRoomIsOpen(t *testing.T) {
	t.Parallel()
	server := startShop(t, "shop 1")
	server.Expect(h.Admitted, visitor(1))
	operator := cli.NewOperator(t, server)
	operator.Run("pause", "shop")
	if reply := server.Send(crossOriginCall); reply.Status != h.Full {
		t.Errorf("during a pause: got %v", reply)
	}
	operator.Run("reset", "shop")
	server.Expect(h.Admitted, crossOriginCall)
	h.Check(t, server.Reload(shopConfig("shop 1", "opens 2099-06-01T10:00:00Z")))
	if reply := server.Send(crossOriginCall); reply.Status != h.Full {
		t.Errorf("before the opening: got %v", reply)
	}

	// The rate keeps the address from taking the overdue seat for itself.
	server = startShop(t, "shop 1", "threshold 1s", "admit 1 1h")
	server.Expect(h.Admitted, visitor(1))
	h.Eventually(t, "the overdue seat is not shared", func() bool { return server.Send(crossOriginCall).Status == h.Full })
}

func TestASeatIsNotSharedWithEveryoneBehindAnUntrustedProxy(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site("arcs_gate shop 1 {\nuser {arcs.visitor}\n}\nrespond shop"))
	server.Expect(h.Admitted, visitor(1))
	server.Expect(h.Full, from(2, h.Request{}).With("Origin", "https://www.example.com"))
}

func TestDevicesCannotShareASeatByLeavingTheCookieOut(t *testing.T) {
	t.Parallel()
	const devices = "arcs_gate account:{header.X-User} 2 {\nuser %s\nwhen_full refuse\n}\nrespond app"
	for _, gates := range []string{fmt.Sprintf(devices, "{arcs.visitor}"), "arcs_gate shop 9 {\nuser {arcs.visitor}\n}\n" + fmt.Sprintf(devices, "{arcs.user}")} {
		server, alice := h.Start(t, h.Site(gates)), h.Visit("alice", "/")
		if reply, _ := follow(t, server.URL, newJar(t), alice); reply.Status != h.Admitted {
			t.Fatalf("with cookies: got %v", reply)
		}
		for _, r := range []h.Request{alice, alice.With("User-Agent", "Examplebot"), alice.With("Origin", "https://other.example")} {
			if reply, _ := follow(t, server.URL, nil, r); reply.Status != http.StatusForbidden || !strings.Contains(reply.Body, "cookies") {
				t.Errorf("%v: got %v", r.Header, reply)
			}
		}
		_, refusedAt := follow(t, server.URL, nil, alice)
		if reply, _ := follow(t, server.URL, newJar(t), h.Visit("alice", refusedAt)); reply.Status != h.Admitted {
			t.Errorf("trying again with cookies allowed: got %v", reply)
		}
	}
}

func TestANewBrowserThatOpensTwoLinksAtOnceHasOneSeat(t *testing.T) {
	t.Parallel()
	server, jar := startShop(t, "shop 1"), newJar(t)
	site, err := url.Parse(server.URL)
	h.Check(t, err)
	// Both links were asked for before either reply came, and the second reply is slow.
	offers := []h.Reply{server.Send(h.Request{Path: "/a"}), server.Send(h.Request{Path: "/b"})}
	for _, offer := range offers {
		jar.SetCookies(site, (&http.Response{Header: offer.Header}).Cookies())
		if reply, _ := follow(t, server.URL, jar, h.Request{Path: offer.Header.Get("Location")}); reply.Status != h.Admitted {
			t.Fatalf("got %v", reply)
		}
	}
	// The lasting cookie is all that is left a minute later.
	for _, cookie := range jar.Cookies(site) {
		if cookie.Name == "arcs_visitor" {
			server.Expect(h.Admitted, h.Request{Path: "/"}.With("Cookie", cookie.String()))
		}
	}
	if reply, _ := follow(t, server.URL, newJar(t), h.Request{Path: "/a?arcs_cookie=1"}); reply.Header.Get("Arcs-Position") != "1" {
		t.Errorf("another browser at that address, with a copied URL: got %v", reply)
	}
}

func TestTheCookieDomainIsSetOnlyForItsHosts(t *testing.T) {
	t.Parallel()
	server := startShop(t, "shop 1", "cookie_domain .Example.com")
	for host, want := range map[string]string{"www.example.com:8080": "example.com", "example.com": "example.com", "notexample.com": ""} {
		cookie, err := http.ParseSetCookie(server.Send(h.Request{Path: "/"}.With("Host", host)).Header.Get("Set-Cookie"))
		if h.Check(t, err); cookie.Domain != want {
			t.Errorf("%s got %v", host, cookie)
		}
	}
}

func TestWaitingOptionsThatMakeNoSenseAreNamed(t *testing.T) {
	t.Parallel()
	server := h.New(t, "")
	for _, line := range []string{
		"keep_place -1s", "per_address 0", "admit 10", "admit 0 1m", "admit 10 1ms", "opens 2030-06-01T10:00:00", "cookie_domain https://example.com",
	} {
		name, _, _ := strings.Cut(line, " ")
		h.ExpectError(t, server.Validate(h.Site(h.Gate("seats 1", line))), name+" ")
	}
}
