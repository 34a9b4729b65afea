package whoami

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// sent takes a method, a target, what is accepted and perhaps a body.
func sent(line string) *http.Request {
	words := append(strings.Fields(line), "")
	r := httptest.NewRequest(words[0], words[1], strings.NewReader(words[3]))
	r.Host, r.Header = "site.test", http.Header{"Cookie": {"id=1"}, "Accept": {words[2]}}
	return r
}

func answerWith(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func TestSignInWithNoKnownWord(t *testing.T) {
	for line, status := range map[string]int{
		"POST /anmelden text/html name=bob&kennwort=x": http.StatusSeeOther,
		"POST /konto text/html name=bob&kennwort=x":    http.StatusOK,
		`POST /rpc */* {"u":"bob","p":"x"}`:            http.StatusOK,
		"PUT /me/bob */*":                              http.StatusNoContent,
		"GET /magic/4f9a text/html":                    http.StatusFound,
	} {
		synctest.Test(t, func(t *testing.T) {
			var app session
			app.user.Store("ann")
			r := newRig(t, app.serve, byHeader)
			// A page that keeps posting must not use up the questions that a sign-in needs.
			for range 100 {
				time.Sleep(time.Second)
				r.click(sent("POST /poll */*"), "ann", anyPage)
			}
			r.click(sent(line), "ann", func(w http.ResponseWriter, _ *http.Request) {
				app.user.Store("bob")
				w.WriteHeader(status)
				if user, _ := r.User(sent("GET / text/html")); user != "bob" {
					t.Errorf("after %s: got %s", line, user)
				}
			})
		})
	}
}

func TestReadersCostTheAppLittle(t *testing.T) {
	const clicks = 120
	for what, click := range map[string]func(r *rig, n int){
		"plain pages": func(*rig, int) {},
		"a beacon":    func(r *rig, _ int) { r.click(sent("POST /seen */* x"), "ann", anyPage) },
		"new beacons": func(r *rig, n int) { r.click(sent(fmt.Sprintf("POST /seen/%d */* x", n)), "ann", anyPage) },
		"redirects": func(r *rig, n int) {
			r.click(sent(fmt.Sprintf("GET /go/%d text/html", n)), "ann", answerWith(http.StatusFound))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var app session
			app.user.Store("ann")
			r := newRig(t, app.serve, byHeader)
			for n := range clicks {
				time.Sleep(5 * time.Second)
				click(r, n)
				r.click(sent("GET /page text/html"), "ann", anyPage)
			}
			perClick := float64(r.asked.Load()) / clicks
			if t.Logf("%s: %.3f questions for each click", what, perClick); perClick > 0.2 {
				t.Fail()
			}
		})
	}
}

func TestDoubtedNameOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
			if w.Header().Set("X-User", "ann"); down.Load() {
				w.WriteHeader(http.StatusBadGateway)
			}
		}, byHeader)
		r.click(sent("POST /comments text/html text=a"), "ann", answerWith(http.StatusSeeOther))
		down.Store(true)
		for range 3 {
			r.click(sent("GET / text/html"), "ann", anyPage)
		}
		r.expectAsked(2)
	})
}

// The form's reply gives the browser a new cookie, so that the other nodes ask too.
func TestDoubtedNameOutlastsAnOutageInACluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var user atomic.Value
		r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
			if w.Header().Set("X-User", user.Load().(string)); user.Load() == "" {
				w.WriteHeader(http.StatusBadGateway)
			}
		}, byHeader)
		afterForm := func(n int) *http.Request { return request("Cookie", fmt.Sprintf("id=1; arcs_doubt=%d", n)) }
		user.Store("ann")
		if got := r.click(sent("POST /comments text/html text=a"), "ann", anyPage).Get("Set-Cookie"); got != "arcs_doubt=1" {
			t.Errorf("the form set %q", got)
		}
		user.Store("")
		r.expect(afterForm(1), "ann")
		r.expect(afterForm(1), "ann")
		r.expectAsked(2)

		user.Store("bob")
		if got, _ := r.Identify(httptest.NewRecorder(), afterForm(2)); got != (Identity{User: "bob", Changed: true}) {
			t.Errorf("got %+v", got)
		}
		user.Store("")
		r.expect(afterForm(3), "bob")
		if got, err := r.User(request("Cookie", "id=1; arcs_doubt=3; arcs_signin=1")); err == nil {
			t.Errorf("after a sign-in, got %q", got)
		}
	})
}
