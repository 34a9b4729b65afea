//go:build ci && unix && !race

package cluster

import (
	"testing"

	"github.com/caddy-arcs/caddy-arcs/internal/testing/servers"
)

// network is one node's way to its store: a relay for each of the store's servers.
type network struct {
	// addresses are what the node dials in place of the servers.
	addresses []string
	relays    []*servers.Relay
}

func startNetwork(t *testing.T, addresses []string) *network {
	t.Helper()
	n := new(network)
	for _, address := range addresses {
		relay := servers.StartRelay(t, address)
		n.addresses, n.relays = append(n.addresses, relay.Address()), append(n.relays, relay)
	}
	return n
}

func (n *network) refuse()  { n.each((*servers.Relay).Refuse) }
func (n *network) silence() { n.each((*servers.Relay).Stall) }
func (n *network) mend()    { n.each((*servers.Relay).Mend) }

func (n *network) each(change func(*servers.Relay)) {
	for _, relay := range n.relays {
		change(relay)
	}
}
