package whoami

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func TestMistakesInASource(t *testing.T) {
	const url = "http://localhost:3000/me"
	for source, want := range map[Source]string{
		{URL: "/me", JSON: "a"}:                   "http://localhost",
		{URL: "localhost:3000/me", JSON: "a"}:     "http://localhost",
		{URL: "http://a:b@app/me", JSON: "a"}:     "remove it",
		{URL: "http://{env.APP}/me", JSON: "a"}:   "fixed URL",
		{URL: url}:                                "exactly one",
		{URL: url, JSON: "a", Header: "b"}:        "exactly one",
		{URL: url, JSON: ".login"}:                "empty part",
		{URL: url, Header: "X-User:"}:             "X-User",
		{URL: url, Regexp: "("}:                   "does not compile",
		{URL: url, Regexp: `name=(?:\w+)`}:        "parentheses",
		{URL: url + "?q={me{id}}", JSON: "me.id"}: "<nil>",
	} {
		if got := fmt.Sprint(source.Check()); !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q in it", source, got, want)
		}
	}
}

func outcome(user string, err error) string {
	switch {
	case errors.Is(err, ErrUnnamed):
		return "unnamed"
	case err != nil:
		return "failure"
	case user == "":
		return "nobody"
	}
	return user
}

func TestReadingAReply(t *testing.T) {
	field, pattern := Source{JSON: "user.ids.1"}, Source{Regexp: `<b>(\w*)</b>(!)?`}
	for i, test := range []struct {
		source     Source
		status     int
		body, want string
	}{
		{field, 200, `{"user": {"ids": [0, "Zo\u00eb {env.X}"]}}`, "Zoë {env.X}"},
		{field, 200, "\uFEFF\r\n" + `{"user": {"ids": {"1": 9007199254740993 }}}`, "9007199254740993"},
		{field, 200, `{"user": {"ids": [0, null]}}`, "nobody"},
		{field, 200, `{"user": null }`, "nobody"},
		{field, 200, "null\n", "nobody"},
		{field, 200, `{"user": {"ids": [0]}}`, "unnamed"},
		{field, 200, `{"user": {"ids": [0, ""]}}`, "unnamed"},
		{field, 200, `{"user": {"ids": [0, false]}}`, "unnamed"},
		{field, 200, `{"user": {"ids": [0, {}]}}`, "unnamed"},
		{field, 200, `{"User": {"ids": [0, 1]}}`, "unnamed"},
		{field, 200, `<html>`, "unnamed"},
		{pattern, 200, `<b>ann</b>! <b>bob</b>`, "ann"},
		{pattern, 200, `<b></b>`, "unnamed"},
		{pattern, 200, `<b>ann</b>` + strings.Repeat(" ", maxReplyBytes), "failure"},
		{Source{Header: "x-user"}, 204, "", "hal"},
		{Source{Header: "X-Other"}, 200, "", "unnamed"},
		{pattern, 401, `<b>ann</b>`, "nobody"},
		{pattern, 403, "", "nobody"},
		{pattern, 303, "", "nobody"},
		{pattern, 304, "", "failure"},
		{pattern, 404, "", "failure"},
		{pattern, 429, "", "failure"},
		{pattern, 500, `<b>ann</b>`, "failure"},
	} {
		test.source.URL = fmt.Sprint("http://app/me", i)
		r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-User", "hal")
			w.Header().Set("Location", "/login")
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		}, test.source)
		if got := outcome(r.User(request())); got != test.want {
			t.Errorf("%+v, %d %.60q: got %s, want %s", test.source, test.status, test.body, got, test.want)
		}
		r.expectAsked(1)
	}
}

func TestSourcesAreTriedInOrder(t *testing.T) {
	for paths, want := range map[string]string{
		"ann bob": "ann", "401 200 500 bob": "bob", "401 401": "nobody", "200 401": "unnamed", "200 500 401": "failure", "500 200": "failure",
	} {
		var sources []Source
		for path := range strings.FieldsSeq(paths) {
			sources = append(sources, Source{URL: "http://app/" + path, Header: "X-User"})
		}
		r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
			var status int
			if _, err := fmt.Sscan(r.URL.Path[1:], &status); err == nil {
				w.WriteHeader(status)
			} else {
				w.Header().Set("X-User", r.URL.Path[1:])
			}
		}, sources...)
		if got := outcome(r.User(request())); got != want {
			t.Errorf("%s: got %s, want %s", paths, got, want)
		}
	}
}

func TestHeadersSent(t *testing.T) {
	for trusted, want := range map[bool]http.Header{
		false: {"X-Forwarded-For": {"192.0.2.1"}, "X-Forwarded-Proto": {"http"}, "X-Forwarded-Host": {"site.test"}},
		true: {
			"X-Forwarded-For": {"10.0.0.1, 10.0.0.2, 192.0.2.1"}, "X-Forwarded-Proto": {"https"},
			"X-Forwarded-Host": {"outer.test"}, "X-Real-Ip": {"10.0.0.1"},
		},
	} {
		want["Cookie"], want["Authorization"], want["Accept-Language"] = []string{"a=1", "user=ann"}, []string{"Bearer b"}, []string{"fr"}
		r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
			// The mark by which a gate knows its own question is random.
			if r.Header.Get("Arcs-Whoami") == "" {
				t.Error("the question is not marked")
			}
			r.Header.Del("Arcs-Whoami")
			if !reflect.DeepEqual(r.Header, want) || r.Host != "site.test" {
				t.Errorf("trusted %t: got %s %v, want %v", trusted, r.Host, r.Header, want)
			}
			nameFromCookie(w, r)
		}, byHeader)
		sent := request("Cookie", "a=1", "Cookie", "user=ann", "Authorization", "Bearer b", "Accept-Language", "fr",
			"X-Forwarded-For", "10.0.0.1", "X-Forwarded-For", "10.0.0.2", "X-Forwarded-Proto", "https", "X-Forwarded-Host", "outer.test",
			"X-Real-Ip", "10.0.0.1", "If-None-Match", "*", "Range", "bytes=0-1", "User-Agent", "hop", "Connection", "close, user-agent")
		vars := map[string]any{caddyhttp.TrustedProxyVarKey: trusted}
		r.expect(sent.WithContext(context.WithValue(t.Context(), caddyhttp.VarsCtxKey, vars)), "ann")
		r.Close()
	}
}

func TestExtraHeadersDoNotHideAUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
			switch token := r.Header.Get("Authorization"); {
			case r.UserAgent() == "other" || token == "bad" || r.Header.Get("Cookie") == "bad":
				w.WriteHeader(http.StatusUnauthorized)
			case token != "":
				w.Header().Set("X-User", token)
			default:
				nameFromCookie(w, r)
			}
		}, byHeader)
		r.expect(request("Cookie", "user=ann", "Authorization", "bad"), "ann")
		r.expect(request("Cookie", "bad", "Authorization", "bob"), "bob")
		r.expect(request("Cookie", "user=cy", "User-Agent", "other"), "")
		r.expect(request("Cookie", "user=cy"), "cy")
		r.expect(request("Cookie", "user=di", "Authorization", "bob"), "bob")
		r.expect(request("Cookie", "user=di", "Authorization", "bob", "Connection", "Authorization"), "di")
	})
}

func TestStalledAppIsLoggedWithoutSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, byHeader)
		user, err := r.User(request("Cookie", "user=hush", "Authorization", "hush"))
		said := fmt.Sprint(err, r.logs.All()[0].ContextMap())
		if outcome(user, err) != "failure" || !strings.Contains(said, "within 5s") || strings.Contains(said, "hush") {
			t.Errorf("got %q and %s", user, said)
		}
		r.expectAsked(1)
	})
}

func TestWarningUntilSomeoneIsNamed(t *testing.T) {
	r := newRig(t, nameFromCookie, byHeader)
	r.expect(request(), "")
	r.expect(request("Cookie", "a=1"), "")
	r.expect(request("Cookie", "b=1"), "")
	r.expect(request("Cookie", "user=ann"), "ann")
	r.expect(request("Cookie", "a=2"), "")
	if r.logs.Len() != 1 || r.logs.FilterMessageSnippet("named no user").Len() != 1 {
		t.Errorf("got %v, want one warning", r.logs.All())
	}
}
