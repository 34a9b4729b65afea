package node

import (
	"crypto/rand"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
)

// Secret returns the key with which an application's gates sign what they give to
// browsers. It is made when it is first needed, and is the same on every node.
func (n *Node) Secret(application string) (secret string, err error) {
	read := func(view arcs.View) { secret = view.Secret() }
	if n.Inspect(application, read); secret == "" {
		_, err = n.Commit(engine.Call{Command: arcs.Command{Op: arcs.KeepSecret, Application: application, Data: rand.Text()}})
		n.Inspect(application, read)
	}
	return secret, err
}
