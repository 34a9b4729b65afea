package node

import (
	"errors"
	"iter"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/record"
)

// Configure writes each application's settings to the log, unless the state already has them.
// The node does so again whenever the state may have lost them, as after an import.
func (n *Node) Configure(settings map[string]arcs.Settings) error {
	tx := n.Lock()
	n.settings = settings
	tx.Unlock()
	return n.writeSettings()
}

// Import is the engine's, after which the imported state gets this node's settings.
func (n *Node) Import(steps iter.Seq2[*record.ImportStep, error]) error {
	if err := n.Engine.Import(steps); err != nil {
		return err
	}
	_ = n.writeSettings() // The import stands, and the store's recovery tries this again.
	return nil
}

func (n *Node) writeSettings() (err error) {
	var writes []engine.Pending
	tx := n.Lock()
	for application, settings := range n.settings {
		if !tx.View(application).Follows(&settings) {
			writes = append(writes, tx.Submit(engine.Call{Command: arcs.Command{Op: arcs.Configure, Application: application, Settings: &settings}}))
		}
	}
	tx.Unlock()
	for _, write := range writes {
		_, failure := write.Wait()
		err = errors.Join(err, failure)
	}
	return err
}

func (n *Node) keepSettings(_ engine.Tx, what engine.Notice) {
	if len(n.settings) > 0 && (what == engine.Reloaded || what == engine.Recovered) {
		go func() { _ = n.writeSettings() }() // After a failure, the next recovery tries again.
	}
}
