package visitor

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// rewritten is a request whose URL a rewrite has since replaced.
func rewritten(target string) *http.Request {
	original := httptest.NewRequest(http.MethodPost, target, nil)
	r := httptest.NewRequest(http.MethodPost, "/rewritten?other", nil)
	return r.WithContext(context.WithValue(r.Context(), caddyhttp.OriginalRequestCtxKey, *original))
}

func offeredCookie(t *testing.T, r *http.Request) *http.Cookie {
	t.Helper()
	w := httptest.NewRecorder()
	Cookies{}.Introduce(w, r)
	cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
	if err != nil || w.Header().Get("Cache-Control") != "no-store" {
		t.Fatalf("got %v (error: %v)", w.Header(), err)
	}
	return cookie
}

func idOf(cookies ...string) string {
	id, _ := ID(&http.Request{Header: http.Header{"Cookie": cookies}})
	return id
}

func TestCookieAndID(t *testing.T) {
	plain, secure := offeredCookie(t, rewritten("/")), offeredCookie(t, httptest.NewRequest(http.MethodGet, "https://site.test/", nil))
	if plain.Secure || !secure.Secure || !plain.HttpOnly || plain.SameSite != http.SameSiteLaxMode || secure.SameSite != http.SameSiteNoneMode || plain.Path != "/" || plain.MaxAge < 86400 {
		t.Errorf("got %v and %v", plain, secure)
	}
	pair := plain.Name + "=" + plain.Value
	id := idOf(pair)
	if len(id) != 20 || strings.Contains(plain.Value, id) || id == idOf(secure.Name+"="+secure.Value) {
		t.Errorf("got the ID %q from %s", id, pair)
	}
	if got := idOf("a=1", "arcs_visitor=junk;b=\"; "+pair+" ; c"); got != id {
		t.Errorf("among other cookies: got %q, want %q", got, id)
	}
	for _, bad := range []string{"", "arcs_visitor=", "x" + pair, pair + "0", pair[:len(pair)-1] + "z", "arcs_visitor=" + id} {
		if got := idOf(bad); got != "" {
			t.Errorf("%q gave the ID %q", bad, got)
		}
	}
}

// The oldest offer runs out first, and a later one would then make the browser someone else.
func TestOnlyTheOldestOfferIsKept(t *testing.T) {
	first, second := strings.Repeat("1", 2*secretBytes), strings.Repeat("2", 2*secretBytes)
	w, r := httptest.NewRecorder(), rewritten("/?arcs_cookie=1")
	r.Header.Set("Cookie", "arcs_visitor="+second+"; arcs_offer_A="+first+"; app=1; arcs_offer_B="+second)
	Cookies{}.Tidy(w, r)
	set := w.Result().Cookies()
	if len(set) != 2 || set[0].Name != cookieName || set[0].Value != first || set[1].Name != "arcs_offer_B" || set[1].MaxAge >= 0 {
		t.Errorf("got %v", set)
	}
}

func TestRedirectsLeadBackToTheSameURL(t *testing.T) {
	site := &url.URL{Scheme: "http", Host: "site.test"}
	for _, target := range []string{
		"/", "/a/b/", "/a?", "/a?&", "/a%2Fb//c?z=%7e+&a=;&&a", "/?x=arcs_cookie=1", "/?arcs_cookies=12", "//other.test/x", "///other.test",
	} {
		at := target
		for _, step := range []func(http.ResponseWriter, *http.Request) bool{Cookies{}.Introduce, Cookies{}.Tidy} {
			w := httptest.NewRecorder()
			answered := step(w, rewritten(at))
			next, err := site.Parse(w.Header().Get("Location"))
			if !answered || w.Code != http.StatusTemporaryRedirect || err != nil || next.Host != site.Host {
				t.Fatalf("%s: got %d %v", at, w.Code, w.Header())
			}
			at = next.RequestURI()
		}
		if at != target || (Cookies{}).Tidy(httptest.NewRecorder(), rewritten(at)) {
			t.Errorf("%s led to %s, or on from there", target, at)
		}
	}
}

func TestOddTargetsStayOnTheSite(t *testing.T) {
	for target, want := range map[string]string{
		`/\other.test`:                   `/./\other.test`,
		"http://site.test//other.test?a": "/.//other.test?a",
		"x:https://other.test":           "/https://other.test",
	} {
		w := httptest.NewRecorder()
		Cookies{}.Introduce(w, rewritten(target))
		if got := w.Header().Get("Location"); !strings.HasPrefix(got, WithParameter(want, marker, "")) {
			t.Errorf("%s: got %s", target, got)
		}
	}
}

// followWithoutCookies returns the request that is left to the gate. With forget, the plain URL
// always reaches another node, which offers the cookie afresh.
func followWithoutCookies(t *testing.T, target string, forget bool) *http.Request {
	for range 6 {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
		switch {
		case forget && !strings.Contains(target, marker):
			target = WithParameter(target, marker, strconv.FormatInt(time.Now().Unix(), 10))
		case Cookies{}.Introduce(w, r):
			target = w.Header().Get("Location")
		default:
			return r
		}
	}
	t.Fatalf("the redirects go on, at %s", target)
	return nil
}

func TestAClientWithoutCookiesEndsAtItsOwnURL(t *testing.T) {
	for _, forget := range []bool{false, true} {
		if r := followWithoutCookies(t, "/a?b=c", forget); r.RequestURI != "/a?b=c" || r.URL.RawQuery != "b=c" {
			t.Errorf("the app would get %s", r.RequestURI)
		}
	}
	// Neither the last client's refusal nor an old marker is held against the next client.
	offeredCookie(t, httptest.NewRequest(http.MethodGet, "/a?b=c", nil))
	offeredCookie(t, rewritten("/?arcs_cookie=1"))
}

func TestAddressesAreThoseOfOneCustomer(t *testing.T) {
	of := func(ip string) uint64 {
		ctx := context.WithValue(t.Context(), caddyhttp.VarsCtxKey, map[string]any{caddyhttp.ClientIPVarKey: ip})
		return Address(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	}
	for pair, same := range map[[2]string]bool{
		{"192.0.2.1", "::ffff:192.0.2.1"}: true, {"192.0.2.1", "192.0.2.2"}: false, {"fe80::1%eth0", "fe80::2"}: true,
		{"2001:db8:0:100::1", "2001:db8:0:1ff::2"}: true, {"2001:db8:0:100::1", "2001:db8:0:200::1"}: false,
	} {
		if (of(pair[0]) == of(pair[1])) != same {
			t.Errorf("%v: want the same address to be %v", pair, same)
		}
	}
}

func TestTheCookieIsOfferedOnlyWhereItCanBeKept(t *testing.T) {
	for header, wantCookie := range map[string]bool{
		"Sec-Fetch-Site: cross-site": false, "Origin: http://other.test": false, "Origin: null": false,
		"Upgrade: websocket": false, "User-Agent: Examplebot/1.0": false,
		"Sec-Fetch-Site: same-site": true, "Origin: http://example.com": true,
	} {
		w, r := httptest.NewRecorder(), rewritten("/")
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
		if answered := (Cookies{}).Introduce(w, r); answered != wantCookie || (w.Header().Get("Set-Cookie") != "") != wantCookie {
			t.Errorf("%s: answered %t with %v", header, answered, w.Header())
		}
	}
}

func TestReturningVisitorCostsOneAllocation(t *testing.T) {
	w, r := httptest.NewRecorder(), rewritten("/a?b=c")
	r.AddCookie(offeredCookie(t, r))
	if allocations := testing.AllocsPerRun(100, func() { ID(r); Cookies{}.Tidy(w, r) }); allocations > 1 {
		t.Errorf("got %v allocations", allocations)
	}
}
