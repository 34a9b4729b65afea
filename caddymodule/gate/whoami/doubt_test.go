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
