package servers

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Relay stands between clients and a server, as a network that can fail.
type Relay struct {
	t               T
	address, server string

	mu sync.Mutex
	// listener is nil while the relay refuses.
	listener net.Listener
	links    map[*link]struct{}
	cut      bool
	stalled  bool
	// resumed wakes the links that a stall holds up.
	resumed sync.Cond
}

// link is one client's connection.
type link struct {
	client net.Conn
	silent bool
}

// StartRelay forwards connections to a host and port.
func StartRelay(t T, server string) *Relay {
	t.Helper()
	r := &Relay{t: t, address: freeAddress(t), server: server, links: map[*link]struct{}{}}
	r.resumed.L = &r.mu
	r.Mend()
	t.Cleanup(r.Refuse)
	return r
}

// Address returns the host and port for clients.
func (r *Relay) Address() string { return r.address }

// Drop closes the present connections.
func (r *Relay) Drop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		l.client.Close()
	}
}

// Refuse closes the present connections, and refuses new ones until Mend.
func (r *Relay) Refuse() {
	r.mu.Lock()
	if r.listener != nil {
		r.listener.Close()
	}
	r.listener, r.stalled = nil, false
	r.resumed.Broadcast()
	r.mu.Unlock()
	r.Drop()
}

// Stall acts as if every packet were dropped. As with TCP, what was sent
// meanwhile arrives after Mend, though its sender may have given up long ago.
func (r *Relay) Stall() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stalled = true
}

// Cut silences the present connections for good, and those made before Mend.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = true
	for l := range r.links {
		l.silent = true
	}
}

// Mend lets new connections work, and stalled ones go on.
func (r *Relay) Mend() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut, r.stalled = false, false
	r.resumed.Broadcast()
	if r.listener != nil {
		return
	}
	// A child that another test is starting holds a copy of each socket until it runs its program.
	listener, err := backoff.Retry(context.Background(), func() (net.Listener, error) { return net.Listen("tcp", r.address) },
		backoff.WithMaxElapsedTime(time.Minute))
	check(r.t, err)
	r.listener = listener
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
}

func (r *Relay) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", r.server)
	if err != nil {
		return
	}
	r.mu.Lock()
	l := &link{client: client, silent: r.cut}
	r.links[l] = struct{}{}
	if r.listener == nil {
		client.Close() // Refuse came while we dialled.
	}
	r.mu.Unlock()

	go r.forward(l, server, client)
	r.forward(l, client, server)

	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.links, l)
}

func (r *Relay) forward(l *link, from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		r.mu.Lock()
		for r.stalled {
			r.resumed.Wait()
		}
		silent := l.silent
		r.mu.Unlock()
		if err != nil {
			return
		}
		if !silent {
			_, _ = to.Write(buffer[:n]) // The other direction notices a closed connection.
		}
	}
}
