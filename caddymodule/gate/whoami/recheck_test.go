package whoami

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestHoldersAreNotHeldUpAndWaitersCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const holders, waiters, minutes = 20, 200, 3
		r := newRig(t, func(w http.ResponseWriter, r *http.Request) { time.Sleep(time.Second / 2); nameFromCookie(w, r) }, byHeader)
		as := func(n int) *http.Request { return request("Cookie", fmt.Sprint("user=", n)) }
		var arrivals sync.WaitGroup
		for n := range holders + waiters {
			arrivals.Go(func() { r.expect(as(n), fmt.Sprint(n)) })
		}
		arrivals.Wait()
		for range minutes * 12 {
			time.Sleep(5 * time.Second)
			for n := range holders {
				r.click(as(n), fmt.Sprint(n), anyPage)
			}
		}
		for range 2 * nameLife / (10 * time.Minute) {
			time.Sleep(10 * time.Minute)
			for n := range waiters {
				r.expect(as(holders+n), fmt.Sprint(holders+n))
			}
		}
		// The first click after a minute is 65 seconds after the last question.
		r.expectAsked(holders + waiters + holders*(minutes*60/65))
		if r.heldUp > 0 {
			t.Errorf("holders were held up for %v", r.heldUp)
		}
	})
}

func TestNamesOutlastAnOutageAndAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		app := func(w http.ResponseWriter, r *http.Request) {
			if down.Load() {
				w.WriteHeader(http.StatusBadGateway)
			} else {
				nameFromCookie(w, r)
			}
		}
		old := newRig(t, app, byHeader)
		old.click(request("Cookie", "user=ann"), "ann", anyPage)
		down.Store(true)
		r := newRig(t, app, byHeader)
		old.Close()
		for range 25 {
			time.Sleep(5 * time.Second)
			r.click(request("Cookie", "user=ann"), "ann", anyPage)
		}
		r.expectAsked(2)
		if got := outcome(r.User(request("Cookie", "user=bob"))); got != "failure" || r.errors.Load() != 3 {
			t.Errorf("a newcomer: got %s, with %d errors counted", got, r.errors.Load())
		}
	})
}

func TestSignInThatKeepsTheCookie(t *testing.T) {
	for sent, signsIn := range map[string]bool{
		"POST /login":                              true,
		"POST /users/Sign_In":                      true,
		"GET /wp-login.php?action=x":               true,
		"GET /oauth/callback?code=1":               true,
		"GET /doku.php?do=logout":                  true,
		"DELETE /api/session":                      true,
		"POST / name=bob&user%5Bpassword%5D=x":     true,
		`POST /rpc {"name":"bob","password":"x"}`:  true,
		"POST /index.php action=login&u=bob&p=xyz": true,
		"GET /api/sessions":                        false,
		"GET /blogindex":                           false,
		"POST /comments text=my+password+is+lost":  false,
	} {
		synctest.Test(t, func(t *testing.T) {
			var app session
			app.user.Store("ann")
			r := newRig(t, app.serve, byHeader)
			words := append(strings.Fields(sent), "")
			login := httptest.NewRequest(words[0], words[1], strings.NewReader(words[2]))
			login.Host, login.Header = "site.test", http.Header{"Cookie": {"id=1"}}
			r.click(login, "ann", func(w http.ResponseWriter, login *http.Request) {
				anyPage(w, login)
				app.user.Store("bob")
				// A browser follows a redirect as soon as it has the header.
				w.WriteHeader(http.StatusSeeOther)
				if forgotten := r.cache.get(credentialsKey(login)) == nil; forgotten != signsIn {
					t.Errorf("after %s: the name is forgotten: %t", sent, forgotten)
				}
				if user, _ := r.User(request("Cookie", "id=1")); signsIn && user != "bob" {
					t.Errorf("after %s: got %s", sent, user)
				}
			})
		})
	}
}

// rememberMe is an app whose cookie works only once when there is no session.
type rememberMe struct {
	token, session, thefts atomic.Int32
}

func (a *rememberMe) serve(w http.ResponseWriter, r *http.Request) {
	has := func(name string, value int32) bool {
		cookie, err := r.Cookie(name)
		return err == nil && cookie.Value == fmt.Sprint(value)
	}
	switch {
	case has("session", a.session.Load()):
	case has("token", a.token.Load()):
		w.Header()["Set-Cookie"] = []string{fmt.Sprint("token=", a.token.Add(1)), fmt.Sprint("session=", a.session.Load()), "flash=; Max-Age=0", "_csrf=new"}
	default:
		a.thefts.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	w.Header().Set("X-User", "ann")
}

func TestRotatedCookiesArePassedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var app rememberMe
		r := newRig(t, app.serve, byHeader)
		click := func(cookies, wantSet string, page http.HandlerFunc) {
			t.Helper()
			if got := strings.Join(r.click(request("Cookie", cookies), "ann", page)["Set-Cookie"], ", "); !strings.HasPrefix(got, wantSet) || wantSet == "" && got != "" {
				t.Errorf("%s: the browser got %q, want %q", cookies, got, wantSet)
			}
		}
		// The second request left the browser before the first was answered.
		click("token=0; flash=hi", "token=1; Path=/, session=0; Path=/", app.serve)
		click("token=0; flash=hi", "token=1; Path=/, session=0; Path=/", app.serve)
		click("token=1; flash=hi; session=0", "", app.serve)
		r.expectAsked(1)

		time.Sleep(rotationGrace)
		click("token=0; flash=hi", "", anyPage)

		// The session ends just before a background question, whose cookies then wait for the browser.
		time.Sleep(recheckAfter)
		click("token=1; flash=hi; session=0", "", func(w http.ResponseWriter, r *http.Request) { app.serve(w, r); app.session.Add(1) })
		time.Sleep(10 * time.Minute)
		click("token=1; flash=hi; session=0", "token=2; Path=/, session=1; Path=/", app.serve)
		r.expectAsked(3)

		// When the request itself spends the cookie, no question follows with the old one.
		time.Sleep(2 * recheckAfter)
		app.session.Add(1)
		click("token=2; flash=hi; session=1", "token=3", app.serve)
		r.expectAsked(3)
		if app.thefts.Load() > 0 {
			t.Error("the app saw a cookie that had been spent")
		}
	})
}

func TestPatternForNobody(t *testing.T) {
	for body, want := range map[string]string{"<b>ann</b>": "ann", "Log In": "nobody", "<b>guest</b> Log In": "nobody", "<i>ann</i>": "failure"} {
		r := newRigWith(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) },
			Config{Sources: []Source{{URL: "http://app/me", Regexp: `<b>(\w+)</b>`}}, Nobody: "Log In"})
		user, err := r.User(request("Cookie", "id=1"))
		if got := outcome(user, err); got != want || errors.Is(err, ErrUnrecognized) != (r.logs.FilterMessage("whoami failed").Len() == 1) {
			t.Errorf("%s: got %s and the log %v, want %s", body, got, r.logs.All(), want)
		}
		r.Close()
	}
}
