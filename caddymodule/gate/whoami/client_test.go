package whoami

import (
	"context"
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

// session is an app that keeps one cookie while people sign in and out.
type session struct{ user atomic.Value }

func (s *session) serve(w http.ResponseWriter, _ *http.Request) {
	if user, _ := s.user.Load().(string); user != "" {
		w.Header().Set("X-User", user)
	} else {
		w.WriteHeader(http.StatusForbidden)
	}
}

func TestSigningInAndOutWithOneCookie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var app session
		r := newRig(t, app.serve, byHeader)
		page, login := request("Cookie", "id=1"), request("Cookie", "id=1")
		login.Method = http.MethodPost

		r.expect(page, "")
		app.user.Store("ann")
		r.expect(page, "")
		time.Sleep(nobodyLife + 1)
		r.expect(page, "ann")
		app.user.Store("")
		r.expect(page, "ann")
		time.Sleep(nameLife + time.Second)
		r.expectAsked(2)
		r.expect(page, "")

		// Once with "nobody" cached, and once without.
		for range 2 {
			r.expect(login, "")
			app.user.Store("bob")
			r.expect(page, "bob")
			app.user.Store("")
			r.Forget(page)
		}
		app.user.Store("cy")
		r.expect(page, "cy")
		app.user.Store("")
		time.Sleep(recheckAfter)
		r.click(page, "cy", anyPage)
		r.expect(page, "")
	})
}

func TestAnswersAreKeptApart(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-User", r.Host+"|"+r.Header.Get("Cookie")+"|"+r.Header.Get("Authorization")+"|"+r.Header.Get("X-Forwarded-For"))
	}, byHeader)
	otherHost, otherAddress := request("Cookie", "ab"), request()
	otherHost.Host, otherAddress.RemoteAddr = "other.test", "[fe80::1%eth0]:1"
	r.expect(request("Cookie", "ab"), "site.test|ab||192.0.2.1")
	r.expect(request("Authorization", "ab"), "site.test||ab|192.0.2.1")
	r.expect(request("Cookie", "a", "Authorization", "b"), "site.test|a|b|192.0.2.1")
	r.expect(otherHost, "other.test|ab||192.0.2.1")
	r.expect(request(), "site.test|||192.0.2.1")
	r.expect(otherAddress, "site.test|||fe80::1")
}

func TestCallersShareACallThatOutlivesTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(w http.ResponseWriter, r *http.Request) { time.Sleep(2 * time.Second); nameFromCookie(w, r) }, byHeader)
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var callers sync.WaitGroup
		callers.Go(func() {
			if _, err := r.User(request("Cookie", "user=ann").WithContext(impatient)); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		})
		synctest.Wait()
		for range 20 {
			callers.Go(func() { r.expect(request("Cookie", "user=ann"), "ann") })
		}
		callers.Wait()
		r.expectAsked(1)
	})
}

func TestForgetOutranksACallInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var app session
		app.user.Store("ann")
		r := newRig(t, func(w http.ResponseWriter, r *http.Request) { app.serve(w, r); time.Sleep(time.Second) }, byHeader)
		page := request("Cookie", "id=1")
		go r.expect(page, "ann")
		synctest.Wait()
		app.user.Store("")
		r.Forget(page)
		time.Sleep(time.Second)
		synctest.Wait()
		r.expect(page, "")
	})
}

func TestInventedCookiesNeitherPileUpNorLockOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.Header.Get("Cookie"), "invented") {
				time.Sleep(time.Second)
			}
			nameFromCookie(w, r)
		}, byHeader)
		r.expect(request("Cookie", "user=ann"), "ann")
		time.Sleep(recheckAfter)

		flood, leave := context.WithCancel(t.Context())
		var refused atomic.Int32
		for i := range maxCalls + 10 {
			go func() {
				if _, err := r.User(request("Cookie", fmt.Sprint("invented=", i)).WithContext(flood)); errors.Is(err, errBusy) {
					refused.Add(1)
				}
			}()
		}
		synctest.Wait()
		if got := refused.Load(); got != 10 {
			t.Errorf("%d were refused, want 10", got)
		}
		r.click(request("Cookie", "user=ann"), "ann", anyPage)
		// The question that follows a form gets through too.
		form := request("Cookie", "user=ann", "Accept", "text/html")
		form.Method = http.MethodPost
		r.click(form, "ann", anyPage)
		r.click(request("Cookie", "user=ann"), "ann", anyPage)
		leave()
		time.Sleep(time.Minute)
		r.expectAsked(3 + maxRunning)
		r.expect(request("Cookie", "user=bob"), "bob")
	})
}

func TestUseDuringAndAfterClose(t *testing.T) {
	r := newRig(t, nameFromCookie, byHeader)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for i := range 100 {
				page := request("Cookie", fmt.Sprint("user=", i))
				r.expect(page, fmt.Sprint(i))
				r.Forget(page)
				if i == 50 {
					r.Close()
				}
			}
		})
	}
	callers.Wait()
}

func browserRequest() *http.Request {
	return request("Cookie", "lang=en-US; user=ann; csrf="+strings.Repeat("x", 150), "Connection", "keep-alive", "User-Agent", "Mozilla/5.0")
}

func TestCachedAnswerAllocatesNothing(t *testing.T) {
	r, page := newRig(t, nameFromCookie, byHeader), browserRequest()
	w := httptest.NewRecorder()
	if allocations := testing.AllocsPerRun(1000, func() {
		r.WatchSignIn(page, nil, nil)
		_, _ = r.Identify(w, page)
	}); allocations > 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

func BenchmarkCachedAnswer(b *testing.B) {
	r, page := newRig(b, nameFromCookie, byHeader), browserRequest()
	b.ReportAllocs()
	for b.Loop() {
		if identity, _ := r.Identify(nil, page); identity.User != "ann" {
			b.Fatalf("got %+v", identity)
		}
	}
}
