package presence

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestTheScriptIsSmall(t *testing.T) {
	if t.Logf("%d bytes", len(packedScript)); len(packedScript) >= 5000 {
		t.Fatal("the compressed script must stay under 5 kB")
	}
}

func TestATicketIsGoodOnlyAsItWasIssued(t *testing.T) {
	now := time.Unix(1e9, 0)
	sealed := Ticket{Gate: "g", User: "alice"}.Seal("secret", "key", now)
	if ticket, good := Sealed(sealed).Open("secret", "key", now.Add(time.Hour)); !good || ticket.User != "alice" {
		t.Fatalf("got %+v, %t", ticket, good)
	}
	_, signed, _ := strings.Cut(sealed, ".")
	bobs, _, _ := strings.Cut(Ticket{Gate: "g", User: "bob"}.Seal("secret", "key", now), ".")
	for _, c := range []struct {
		why, sealed, secret, key string
		age                      time.Duration
	}{
		{"another user", bobs + "." + signed, "secret", "key", 0},
		{"another browser", sealed, "secret", "other", 0},
		{"another application", sealed, "other", "key", 0},
		{"no secret", Ticket{}.Seal("", "key", now), "", "key", 0},
		{"too old", sealed, "secret", "key", ticketLife},
		{"nothing", "", "secret", "key", 0},
	} {
		if _, good := Sealed(c.sealed).Open(c.secret, c.key, now.Add(c.age)); good {
			t.Errorf("%s: the ticket is good", c.why)
		}
	}
}

func TestOnlyOurCookiesAreTaken(t *testing.T) {
	r := &http.Request{Header: http.Header{"Cookie": {`a="arcs_input=1"; arcs_input=1;arcs_visitor=v`, "arcs_user_g=u; b", "arcs_left_7=1", "arcs_opened=1; arcs_hops=2"}}}
	ours := TakeCookies(r)
	if left := r.Header.Get("Cookie"); left != `a="arcs_input=1"; arcs_visitor=v; b` || !ours.HasInput() || ours.User("g") != "u" || ours.User("h") != "" {
		t.Fatalf("took %q, and left %q", ours, left)
	}
}

func TestAnOpenedPageCountsAsInputUnlessNobodyWasThere(t *testing.T) {
	for cookies, want := range map[Cookies]bool{
		"arcs_opened=1":                            true,
		"arcs_opened=1; arcs_hops=1":               true,
		"arcs_opened=1; arcs_hops=0":               false,
		"arcs_opened=1; arcs_hops=0; arcs_input=1": true,
		"arcs_hops=1":                              false,
	} {
		if got := cookies.HasInput(); got != want {
			t.Errorf("%q: input is %t", cookies, got)
		}
	}
}

func TestTheScriptIsFetchedFromWhereAGateIs(t *testing.T) {
	for _, c := range []struct{ gated, page, want, data string }{
		{"/", "/", "/arcs-presence?", ""},
		{"/", "/wiki/a.php?b=c", "/arcs-presence?", "own=/wiki/a.php/arcs-presence"},
		{"/app/", "/app/a/b%20c", "/app/arcs-presence?", "own=/app/a/arcs-presence"},
		{"/", "//other.test/a", "/arcs-presence?", ""},
		{"/none/", `/a?b={{c}}"`, "?b=%7B%7Bc%7D%7D%22&", ""},
	} {
		page, _ := url.ParseRequestURI(c.page)
		s := Script()
		new(Endpoints).Describe(&s, "app.test", page, func(_ string, target *url.URL) bool { return strings.HasPrefix(target.Path, c.gated) })
		if s.URL != c.want+Marker+"="+s.Version || s.Data != c.data {
			t.Errorf("%s has the script %s with %q", c.page, s.URL, s.Data)
		}
	}
}
