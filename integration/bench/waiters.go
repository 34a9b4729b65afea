package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// proxyAddress is trusted by the rooms here, so its connections stay open.
const proxyAddress = "127.0.0.2"

// route is a way to a room.
type route struct {
	addr               string
	proxied, overHTTPS bool
}

// line is a connection of a visitor's, which is opened when it is needed.
type line struct {
	route  route
	conn   net.Conn
	reader *bufio.Reader
	body   bytes.Buffer
}

// standing is what a reply says about a visitor.
type standing struct {
	admitted, free, farBack bool
	position                int
	comeBack                time.Duration
}

func (l *line) close() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}

func (l *line) open(by route) (err error) {
	l.close()
	var dialer net.Dialer
	if by.proxied {
		dialer.LocalAddr = &net.TCPAddr{IP: net.ParseIP(proxyAddress)}
	}
	if l.conn, err = dialer.Dial("tcp", by.addr); err != nil {
		return err
	}
	if by.overHTTPS {
		// The certificate is the benchmark's own. Each handshake is a full one, which is the costliest case.
		l.conn = tls.Client(l.conn, &tls.Config{ServerName: "localhost", InsecureSkipVerify: true})
	}
	if l.route = by; l.reader == nil {
		l.reader = bufio.NewReader(nil)
	}
	l.reader.Reset(l.conn)
	return nil
}

// ask sends a control request as the page does, or with no action, opens the page.
func (l *line) ask(by route, visitor int, action string) (s standing, err error) {
	if l.conn == nil || l.route != by {
		if err := l.open(by); err != nil {
			return s, err
		}
	}
	headers := "Accept: text/html"
	if action != "" {
		headers = "Accept: application/json\r\nArcs-Action: " + action
	}
	if _, err := fmt.Fprintf(l.conn, "GET / HTTP/1.1\r\nHost: localhost\r\nCookie: arcs_visitor=%032x\r\n%s\r\n\r\n", visitor, headers); err != nil {
		return s, err
	}
	reply, err := http.ReadResponse(l.reader, nil)
	if err != nil {
		return s, err
	}
	defer reply.Body.Close()
	l.body.Reset()
	if _, err = io.Copy(&l.body, reply.Body); reply.Close {
		l.close()
	}
	if reply.StatusCode != http.StatusOK && reply.StatusCode != http.StatusTooManyRequests {
		return s, fmt.Errorf("visitor %d got %s: %.200s", visitor, reply.Status, l.body.Bytes())
	}
	has := func(text string) bool { return bytes.Contains(l.body.Bytes(), []byte(text)) }
	s.admitted = action == "" && reply.StatusCode == http.StatusOK
	s.free, s.farBack = action != "" && has(`"state":"free"`), has(`"far_back":true`) || has(`data-far=`)
	// Both are 0 where they are absent.
	s.position, _ = strconv.Atoi(reply.Header.Get("Arcs-Position"))
	seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After"))
	s.comeBack = time.Duration(seconds) * time.Second
	return s, err
}

// waiters is a crowd that behaves as the page does. Those near the front hold a poll
// open, and the rest come back when they are told to.
type waiters struct {
	// route is the one that those far back take.
	route atomic.Pointer[route]
	near  route
	// asked counts their requests, and late those that this program sent too late for them to stay there.
	asked, late atomic.Int64
	fault       atomic.Pointer[error]

	mu sync.Mutex
	// due has the visitors who come back in each tick.
	due   map[int][]int32
	start time.Time
}

const (
	// crowdTick is short, since real visitors do not come back in bursts.
	crowdTick    = ms
	crowdWorkers = 64
	allowedLate  = 4 * time.Second
)

func startWaiters(near, far route) *waiters {
	w := &waiters{near: near, due: map[int][]int32{}, start: time.Now()}
	w.route.Store(&far)
	returning := make(chan int32, crowdWorkers)
	go w.dispatch(returning)
	for range crowdWorkers {
		go func() {
			var l line
			defer l.close()
			for visitor := range returning {
				w.visit(&l, int(visitor), "wait")
				w.asked.Add(1)
			}
		}()
	}
	return w
}

func (w *waiters) dispatch(returning chan<- int32) {
	for tick := 0; ; tick++ {
		at := w.start.Add(time.Duration(tick) * crowdTick)
		time.Sleep(time.Until(at))
		w.mu.Lock()
		visitors := w.due[tick]
		delete(w.due, tick)
		w.mu.Unlock()
		for _, visitor := range visitors {
			if returning <- visitor; time.Since(at) > allowedLate {
				w.late.Add(1)
			}
		}
	}
}

func (w *waiters) visit(l *line, visitor int, action string) {
	switch s, err := l.ask(*w.route.Load(), visitor, action); {
	case err != nil:
		w.fault.CompareAndSwap(nil, &err)
	case s.farBack:
		w.mu.Lock()
		defer w.mu.Unlock()
		tick := int((time.Since(w.start) + s.comeBack) / crowdTick)
		w.due[tick] = append(w.due[tick], int32(visitor))
	default:
		go w.holdPoll(visitor)
	}
}

func (w *waiters) holdPoll(visitor int) {
	var l line
	defer l.close()
	for {
		began := time.Now()
		s, err := l.ask(w.near, visitor, "wait")
		if err != nil {
			w.fault.CompareAndSwap(nil, &err)
			return
		} else if s.farBack {
			w.visit(&l, visitor, "status")
			return
		}
		time.Sleep(500*ms - time.Since(began))
	}
}

// join has visitors open the page, and then gives them time to come back once. In a crowd of
// over 300,000, those at the back have yet to do so when it returns.
func (w *waiters) join(first, count int) {
	_ = inParallel(crowdWorkers, func(i int) error { // A fault is kept in w.
		var l line
		defer l.close()
		for n := i; n < count; n += crowdWorkers {
			w.visit(&l, first+n, "")
		}
		return nil
	})
	const longestFirst = 150 * time.Second
	time.Sleep(min(time.Duration(count)*ms/2, longestFirst))
}
