// Package engine runs the state machine over a store's log. It gathers commands into
// batches, appends each batch to the log, applies it, and only then answers. It also keeps
// lease time, follows the batches of a cluster's other nodes, takes snapshots, and knows
// whether the store is working. It knows nothing of gates, HTTP requests or jobs.
//
// [Open] reads the store and starts the writer, which is the one goroutine that talks to
// the store and changes the state. Everyone else works through a [Tx], which is the
// engine's lock:
//
//	tx := e.Lock()
//	if _, begun := tx.View("app").Session("ann"); begun {
//		pending = tx.Submit(engine.Call{Command: release})
//	}
//	tx.Unlock()
//	result, err := pending.Wait()
//
// A function that is given a Tx never unlocks it, and nothing waits while it holds one.
//
// A command that only says that a holder is active need not be waited for. If
// [Tx.MayRunAhead] allows it, the caller answers at once and has the command written soon
// with [Tx.Record]. That is why a holder's request never waits for the store.
//
// [Engine.OnEvent], [Engine.OnCommand] and [Engine.OnNotice] let other packages follow what
// the log does. All that differs between one node and a cluster is in solo.go and cluster.go.
package engine
