package traffic

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"
)

func TestCutBeforeServe(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		x := newWatched()
		x.Cut()
		stalled, uploader := io.Pipe()
		defer uploader.Close()
		p.serve(t, x.before(func(http.ResponseWriter, *http.Request) error {
			t.Error("the app was called")
			return nil
		})).send("/", stalled).expectRefusal()
		x.expect(t, ErrCut)
	})
}

func TestCutAfterServeTouchesNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		x := newWatched()
		gate := x.before(func(w http.ResponseWriter, _ *http.Request) error { return write(w, "app") })
		site := p.serve(t, func(w http.ResponseWriter, r *http.Request) error {
			err := gate(w, r)
			x.Cut()
			return errors.Join(err, r.Context().Err(), write(w, " and more"))
		})
		site.send("/", nil).expect(http.StatusOK, "app and more")
	})
}

func TestCutBeforeTheReply(t *testing.T) {
	// These are what a proxy may do once its context is cancelled.
	endings := map[string]func(http.ResponseWriter) error{
		"returns":  func(http.ResponseWriter) error { return nil },
		"fails":    func(http.ResponseWriter) error { return context.Canceled },
		"aborts":   func(http.ResponseWriter) error { panic(http.ErrAbortHandler) },
		"answers":  func(w http.ResponseWriter) error { w.WriteHeader(499); return errors.Join(write(w, "late"), flush(w)) },
		"upgrades": func(w http.ResponseWriter) error { _, _, err := http.NewResponseController(w).Hijack(); return err },
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, ending := range endings {
			t.Run(name, func(t *testing.T) {
				x := newWatched()
				gate := x.before(func(w http.ResponseWriter, r *http.Request) error {
					w.Header().Set("Set-Cookie", "app=1")
					w.Header().Add("Vary", "Cookie")
					w.Header().Del("E")
					w.WriteHeader(http.StatusEarlyHints)
					go x.Cut()
					<-r.Context().Done()
					return ending(w)
				})
				site := p.serve(t, func(w http.ResponseWriter, r *http.Request) error {
					for _, name := range []string{"A", "B", "C", "D", "E", "Vary"} {
						w.Header().Set(name, "earlier")
					}
					return gate(w, r)
				})
				reply := site.send("/", nil)
				reply.expectRefusal()
				x.expect(t, ErrCut)
				if h := reply.Header; h.Get("Set-Cookie") != "" || len(h["Vary"]) != 1 || h.Get("E") != "earlier" {
					t.Errorf("the refusal has the headers %v", h)
				}
				site.send("/other", nil).expect(http.StatusOK, "")
				if got := site.connections.Load(); got != 1 {
					t.Errorf("used %d connections, want one", got)
				}
			})
		}
	})
}

func TestCutFromAnswered(t *testing.T) {
	x := newWatched()
	x.onAnswer = x.Cut
	site := plainHTTP1.serve(t, x.before(func(w http.ResponseWriter, _ *http.Request) error { return write(w, "app") }))
	site.send("/", nil).expectRefusal()
	x.expect(t, ErrCut, "200")
}

func TestCutStackedWatches(t *testing.T) {
	for _, which := range []struct{ outer, inner bool }{{true, false}, {false, true}, {true, true}} {
		outer, inner := newWatched(), newWatched()
		plainHTTP1.serve(t, outer.before(inner.before(func(_ http.ResponseWriter, r *http.Request) error {
			done := r.Context().Done()
			if which.outer {
				outer.Cut()
			}
			if which.inner {
				inner.Cut()
			}
			<-done
			return r.Context().Err()
		}))).send("/", nil).expectRefusal()
		if which.outer {
			outer.expect(t, ErrCut)
		} else {
			outer.expect(t, nil, "429")
		}
	}
}

// cutSoon gives the app time to block first. A cut must work either way.
func (x *watched) cutSoon() { time.AfterFunc(100*time.Millisecond, x.Cut) }

func TestCutDuringAnUpload(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		stalled, uploader := io.Pipe()
		defer uploader.Close()
		for _, upload := range []io.Reader{stalled, endless{}} {
			x := newWatched()
			site := p.serve(t, x.before(func(_ http.ResponseWriter, r *http.Request) error {
				x.cutSoon()
				_, err := io.Copy(io.Discard, r.Body)
				if !errors.Is(err, context.Canceled) {
					t.Errorf("the upload failed with %v, for which a proxy blames the upstream", err)
				}
				return r.Body.Close()
			}))
			if upload == stalled {
				site.send("/", upload).expectRefusal()
			} else if response, err := site.Client().Post(site.URL, "", upload); err == nil {
				// A client that is still sending may notice the closed connection first.
				reply{response, t}.expectRefusal()
				response.Body.Close()
			}
			x.expect(t, ErrCut)
			site.send("/other", nil).expect(http.StatusOK, "")
		}
	})
}

func TestCutDuringTheReply(t *testing.T) {
	apps := map[string]func(http.ResponseWriter, *http.Request) error{
		"waiting": func(_ http.ResponseWriter, r *http.Request) error {
			<-r.Context().Done()
			return nil
		},
		"writing": func(w http.ResponseWriter, _ *http.Request) (err error) {
			for piece := make([]byte, 1<<20); err == nil; {
				_, err = w.Write(piece)
			}
			return nil
		},
		"sending a file": func(w http.ResponseWriter, _ *http.Request) error {
			_, _ = w.(io.ReaderFrom).ReadFrom(endless{}) // http.ServeContent ignores this error too.
			return nil
		},
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, app := range apps {
			for reader, stalls := range map[string]bool{"stalled": true, "fast": false} {
				t.Run(name+" to a "+reader+" reader", func(t *testing.T) {
					x := newWatched()
					site := p.serve(t, x.before(func(w http.ResponseWriter, r *http.Request) error {
						return errors.Join(flush(w), app(w, r))
					}))
					reply := site.send("/", nil)
					x.cutSoon()
					if !stalls {
						reply.expectBroken()
					}
					x.expect(t, aborted, "200")
					reply.expectBroken()
					site.send("/other", nil).expect(http.StatusOK, "")
					if got := site.connections.Load(); p.http2 && got != 1 {
						t.Errorf("used %d connections, want one", got)
					}
				})
			}
		}
	})
}

func TestCutDropsTheClientOfAStuckHandler(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		x, unstick := newWatched(), make(chan struct{})
		site := p.serve(t, x.before(func(http.ResponseWriter, *http.Request) error {
			x.Cut()
			<-unstick
			return nil
		}))
		response, err := site.Client().Get(site.URL)
		close(unstick)
		if err == nil {
			response.Body.Close()
		}
		if err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the request broken off", err)
		}
		x.expect(t, aborted)
	})
}
