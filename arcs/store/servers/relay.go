package servers

import (
	"net"
	"sync"
)

// Relay stands between clients and a server, as a network that can fail.
type Relay struct {
	listener net.Listener
	server   string

	mu    sync.Mutex
	links map[*link]struct{}
	cut   bool
}

// link is one client's connection.
type link struct {
	client net.Conn
	silent bool
}

// StartRelay forwards connections to a host and port.
func StartRelay(t T, server string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &Relay{listener: listener, server: server, links: map[*link]struct{}{}}
	t.Cleanup(func() {
		listener.Close()
		r.Drop()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
	return r
}

// Address returns the host and port for clients.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Drop closes the present connections.
func (r *Relay) Drop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		l.client.Close()
	}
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

// Mend lets new connections work.
func (r *Relay) Mend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = false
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
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		r.mu.Lock()
		silent := l.silent
		r.mu.Unlock()
		if !silent {
			_, _ = to.Write(buffer[:n]) // The other direction notices a closed connection.
		}
	}
}
