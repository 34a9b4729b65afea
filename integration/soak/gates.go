package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/coder/websocket"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

const (
	threshold   = 2 * time.Second
	queueSeats  = 8
	socketSeats = 3
	full        = http.StatusTooManyRequests
)

// gated is a route to the app through a gate. The delay keeps sockets, and with
// them old configs, alive past a reload. By default Caddy's idle connections to
// the app do that for two minutes, which would hide any leak of ours.
func (r *run) gated(path, arguments, options string) string {
	return fmt.Sprintf(`handle %s* {
		arcs_gate %s {
			threshold %v
			%s
		}
		reverse_proxy %s {
			header_down Seat {arcs.seat}
			header_down Fence {arcs.fence}
			stream_close_delay 4s
			transport http {
				keepalive 5s
			}
		}
	}`, path, arguments, threshold, options, r.appURL)
}

// queueLoad has twice as many people as seats. They wait by long poll, work for
// a while, and log out or walk away.
func queueLoad(r *run) *load {
	r.app.HandleFunc("/app/", func(http.ResponseWriter, *http.Request) {})
	return &load{
		name: "queue", workers: 2 * queueSeats, pause: 100 * time.Millisecond,
		site:     r.gated("/app/", fmt.Sprint("seats ", queueSeats), "user {header.X-User}\nlogout /app/logout"),
		expected: []string{"queued", "worked", "logged out"},
		turn: func(w *worker) error {
			if err := w.insist(w.awaitSeat); err != nil {
				return err
			}
			if err := w.work("/app/", queueSeats, 10); err != nil || oneIn(4) {
				return err
			}
			w.count("logged out")
			_, err := w.send(h.Visit(w.user, "/app/logout"), http.StatusOK)
			return err
		},
	}
}

func (w *worker) awaitSeat() error {
	visit := h.Visit(w.user, "/app/").With("Accept", "text/html")
	for w.ctx.Err() == nil {
		reply, err := w.send(visit, http.StatusOK, full)
		if err != nil || reply.Status == http.StatusOK {
			return err
		}
		w.count("queued")
		poll := visit.With("Arcs-Action", "wait").With("Arcs-Position", reply.Header.Get("Arcs-Position"))
		if _, err := w.send(poll, http.StatusOK, full); err != nil {
			return err
		}
	}
	return w.ctx.Err()
}

// work makes requests, and checks that the grant stays the same for as long as
// they come within the threshold of each other.
func (w *worker) work(path string, seats, requests int) error {
	var fence string
	var safeUntil time.Time
	for ; requests > 0 && w.rest(100*time.Millisecond); requests-- {
		var reply h.Reply
		began := time.Now()
		if err := w.insist(func() (err error) {
			reply, err = w.send(h.Visit(w.user, path).With("Authorization", w.user), http.StatusOK, full)
			return err
		}); err != nil {
			return err
		}
		if now := reply.Header.Get("Fence"); time.Now().Before(safeUntil) && (reply.Status == full || now != fence) {
			return wrong("lost the grant %s while working: %v with the fence %q", fence, reply, now)
		} else if reply.Status == full {
			w.count("refused")
			return nil
		}
		if seat, err := strconv.Atoi(reply.Header.Get("Seat")); err != nil || seat >= seats {
			return wrong("got the seat %q of %d", reply.Header.Get("Seat"), seats)
		}
		fence, safeUntil = reply.Header.Get("Fence"), began.Add(threshold)
		w.count("worked")
	}
	return nil
}

// documentLoad locks documents for users that the app names, and abandons the locks.
func documentLoad(r *run) *load {
	r.app.HandleFunc("/doc/", func(http.ResponseWriter, *http.Request) {})
	r.app.HandleFunc("/me", func(w http.ResponseWriter, r *http.Request) { w.Header().Set("User", r.Header.Get("Authorization")) })
	return &load{
		name: "documents", workers: 4, pause: 100 * time.Millisecond,
		site:     r.gated("/doc/", "doc:{path.1} 1", "whoami "+r.appURL+"/me header User\nwhen_full refuse"),
		expected: []string{"worked", "refused"},
		turn: func(w *worker) error {
			document := w.user
			if oneIn(2) {
				document = strconv.Itoa(rand.IntN(3))
			}
			return w.work("/doc/"+document, 1, 3)
		},
	}
}

// socketLoad chats over WebSockets, and leaves some open until the gate ends them.
func socketLoad(r *run) *load {
	r.app.HandleFunc("/socket", echo)
	return &load{
		name: "sockets", workers: 2 * socketSeats, pause: 300 * time.Millisecond,
		site:     r.gated("/socket", fmt.Sprint("sockets ", socketSeats), "user {header.X-User}\nwhen_full refuse"),
		expected: []string{"echoed", "refused", "ended by the server"},
		turn:     (*worker).chat,
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // The peer may have gone.
	for err == nil {
		var message []byte
		if _, message, err = conn.Read(r.Context()); err == nil {
			err = conn.Write(r.Context(), websocket.MessageText, message)
		}
	}
}

func (w *worker) chat() error {
	ctx, cancel := context.WithTimeout(w.ctx, h.Patience)
	defer cancel()
	//nolint:bodyclose // Dial closes it.
	conn, response, err := websocket.Dial(ctx, w.server.URL+"/socket", &websocket.DialOptions{HTTPHeader: http.Header{h.UserHeader: {w.user}}})
	if response != nil && response.StatusCode == full {
		w.count("refused")
		return nil
	} else if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // The server may have ended it.
	for n := 0; n < 10 && w.rest(50*time.Millisecond); n++ {
		if err := conn.Write(ctx, websocket.MessageText, []byte(w.user)); err != nil {
			return err
		}
		if _, message, err := conn.Read(ctx); err != nil {
			return err
		} else if string(message) != w.user {
			return wrong("the echo is %q", message)
		}
		w.count("echoed")
	}
	if oneIn(2) {
		return nil
	}
	if _, _, err := conn.Read(ctx); w.ctx.Err() == nil && ctx.Err() != nil {
		return wrong("an idle socket whose seat others want stays open: %v", err)
	}
	w.count("ended by the server")
	return nil
}
