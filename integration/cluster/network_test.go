//go:build unix && !race

package cluster

import (
	"io"
	"net"
	"sync"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// network is one node's way to its store: a relay for each of the store's servers.
type network struct {
	t *testing.T
	// addresses are what the node dials in place of servers.
	addresses, servers []string

	mu sync.Mutex
	// open has the listeners and connections.
	open []io.Closer
	// flowing is closed while bytes get through.
	flowing          chan struct{}
	refusing, silent bool
}

func startNetwork(t *testing.T, servers []string) *network {
	t.Helper()
	n := &network{t: t, servers: servers, flowing: make(chan struct{}), refusing: true, silent: true}
	for range servers {
		n.addresses = append(n.addresses, "127.0.0.1:"+h.FreePort(t))
	}
	n.mend()
	t.Cleanup(func() {
		n.mend()
		n.refuse()
	})
	return n
}

// refuse ends the connections, and refuses new ones.
func (n *network) refuse() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.open {
		c.Close()
	}
	n.open, n.refusing = nil, true
}

// silence acts as if every packet were dropped. As with TCP, what was sent
// meanwhile arrives after mend, though its sender may have given up long ago.
func (n *network) silence() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.flowing, n.silent = make(chan struct{}), true
}

func (n *network) mend() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.silent {
		close(n.flowing)
	}
	for i := 0; n.refusing && i < len(n.servers); i++ {
		listener, err := net.Listen("tcp", n.addresses[i])
		h.Check(n.t, err)
		n.open = append(n.open, listener)
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go n.relay(client, n.servers[i])
			}
		}()
	}
	n.refusing, n.silent = false, false
}

func (n *network) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	n.mu.Lock()
	refusing := n.refusing
	n.open = append(n.open, client)
	n.mu.Unlock()
	if !refusing {
		go n.forward(server, client)
		n.forward(client, server)
	}
}

func (n *network) forward(from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		size, err := from.Read(buffer)
		n.mu.Lock()
		flowing := n.flowing
		n.mu.Unlock()
		<-flowing
		if err != nil {
			return
		}
		_, _ = to.Write(buffer[:size]) // The other direction notices a closed connection.
	}
}
