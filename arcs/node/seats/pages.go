package seats

import (
	"fmt"
	"slices"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/clock"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
)

const (
	// maxReports is how many reports about one seat's pages may wait for the log at once.
	maxReports = 32
	// inputInterval is the least time between two records of a seat's input, in milliseconds.
	inputInterval = clock.Wall(5000)
)

var errTooManyReports = fmt.Errorf("%w: the limit is %d reports about one seat at once", engine.ErrBusy, maxReports)

// NotePage lists an open page with a user's seat. It writes nothing if that is no news.
func (t *Tracker) NotePage(key arcs.Key, page rules.PageArgs) error {
	tx := t.engine.Lock()
	known := tx.View(key.Application).Pages(key.User, key.Resource)
	isNews := !slices.Contains(known.IDs, page.ID) || page.Input && t.engine.Wall()-known.Input >= inputInterval
	return t.report(tx, key.Command(arcs.NotePage), page, isNews)
}

// ClosePage takes a page off the list of a user's seat.
func (t *Tracker) ClosePage(key arcs.Key, page rules.PageArgs) error {
	_ = t.engine.Sync() // If this fails, so does the commit.
	tx := t.engine.Lock()
	isNews := slices.Contains(tx.View(key.Application).Pages(key.User, key.Resource).IDs, page.ID)
	return t.report(tx, key.Command(arcs.ClosePage), page, isNews)
}

// report ends the Tx, and commits the command if it is news about a seat.
func (t *Tracker) report(tx engine.Tx, c arcs.Command, page rules.PageArgs, isNews bool) error {
	key := c.Key()
	held, ok := heldSeat(tx, &c)
	if !ok || !isNews {
		tx.Unlock()
		return nil
	}
	if t.reports[key] == maxReports {
		tx.Unlock()
		return errTooManyReports
	}
	t.reports.add(key, 1)
	c.Fence, c.Page = held.Fence, &page
	pending := tx.Submit(engine.Call{Command: c})
	tx.Unlock()
	_, err := pending.Wait()
	defer t.engine.Lock().Unlock()
	t.reports.add(key, -1)
	return err
}

// followClosedPage ends a seat's window when its last page has gone. The deadline may
// have been brought forward, so the next request must be recorded.
func (t *Tracker) followClosedPage(tx engine.Tx, c *arcs.Command) {
	if s := t.seats.find(c.Key()); s != nil && len(tx.View(c.Application).Pages(c.User, c.Resource).IDs) == 0 {
		s.endWindow(tx)
	}
}
