package gate

import (
	"errors"
	"net/http"
	"time"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
)

// closeDelay lets the requests of a page that has gone end, since they would count as later traffic.
// It also lets the next page send its first report, which the script may put off for half a second.
const closeDelay = time.Second

// reporter is a page that reports about its user's seat at one gate.
type reporter struct {
	*visit
	report presence.Report
	// editorURI is where a lock asks the app about the user.
	editorURI string
}

func (p reporter) addSeat(greeting *presence.Greeting, w http.ResponseWriter, r *http.Request) error {
	if p.gate.scripting == nil {
		return nil
	}
	answer, err := p.reply(w, r)
	if err != nil {
		return err
	}
	// A ticket can take a lock, so it is only for someone who has had that lock.
	if p.isLock() && answer.State != page.Holding && answer.Lost == "" {
		greeting.Partial = true
		return nil
	}
	if answer.Ticket, err = p.issueTicket(w.Header(), r, p.editorURI); err != nil {
		return errUnavailable
	}
	greeting.Seats = append(greeting.Seats, answer)
	return nil
}

// reply does what a report asks, and says where its user then stands. Only someone
// whom the app still lets open the editor may see who holds a lock, take it, or queue for it.
func (p reporter) reply(w http.ResponseWriter, r *http.Request) (presence.Answer, error) {
	leases, err := p.gate.app.Node(r.Context())
	if err != nil {
		return presence.Answer{}, errUnavailable
	}
	action, permission := statusAction, p.permission(w, r, leases)
	vouched, outsider := permission == granted, permission == denied
	switch p.report.Action {
	case presence.Close:
		time.Sleep(closeDelay)
		p.closePage(leases)
		return presence.Answer{}, nil
	case presence.Input, presence.Enter:
		p.touch(leases, p.report.Action == presence.Enter && !outsider)
	case takeoverAction:
		if vouched {
			action = takeoverAction
		}
	case waitAction:
		if !outsider {
			action = waitAction
		}
	case releaseAction:
		action = releaseAction
	}
	_, status, err := p.act(w, r, action)
	if no, own := errors.AsType[*refusal](err); own && (no.status.State == page.Banned || no.status.State == page.Removed) {
		answer := p.newAnswer(no.status)
		answer.Panel = p.gate.pages.Paint(page.Seatless(r.Header.Get("Accept-Language"), no.status, page.WishToWait))
		return answer, nil
	} else if err != nil {
		return presence.Answer{}, err
	}
	if !vouched {
		status.Takeover, status.Holders = false, nil
	}
	if outsider && (status.State == page.Free || status.State == page.Waiting) {
		status.State, status.Position = page.Full, 0
	}
	answer := p.newAnswer(status)
	if outsider {
		// With no place there is no long poll, so the script must pause between its questions.
		answer.FarBack, answer.RetryAfterSeconds = true, usualRetryAfter
	}
	if status.State == page.Holding {
		p.notePage(leases)
		p.warn(&answer, leases, r)
	} else if wish := wishIn(p.report.Action); p.gate.WhenFull != allow && (status.Lost != "" || wish != page.NoWish || p.report.WasRefused(answer.Refusals)) {
		// A page whose user gave the seat up, as by saving, has lost nothing and is left in peace.
		answer.Panel = p.gate.pages.Paint(page.Seatless(r.Header.Get("Accept-Language"), status, wish))
	}
	return answer, nil
}

// page is the report's page as the seat lists it. A pool lists tabs, since its seat outlasts each of their pages.
func (p reporter) page() (id uint64, grace time.Duration) {
	if p.isLock() {
		return p.report.Page, presence.LockGrace
	}
	return p.report.Tab, presence.PoolGrace
}

func (p reporter) notePage(leases *node.Node) {
	id, _ := p.page()
	// If this fails, the next report tries again.
	_ = leases.Seats.NotePage(p.key(), rules.PageArgs{ID: id, Input: p.report.Action == presence.Input})
}

// closePage must follow a pause of closeDelay.
func (p reporter) closePage(leases *node.Node) {
	id, grace := p.page()
	// If this fails, the seat keeps its whole threshold.
	_ = leases.Seats.ClosePage(p.key(), rules.PageArgs{ID: id, Grace: (grace - closeDelay).Seconds()})
}

func wishIn(action string) page.Wish {
	switch action {
	case presence.Enter, waitAction:
		return page.WishToWait
	case takeoverAction:
		return page.FailedTakeover
	}
	return page.NoWish
}

// touch is traffic that lasts no time. Unless mayEnter is set, it takes no seat and no place.
func (p reporter) touch(leases *node.Node, mayEnter bool) {
	c := p.command()
	if !mayEnter {
		held, holds := p.heldSeat(leases)
		if !holds {
			return
		}
		c.Fence, c.Queue = held.Fence, false
	}
	var instant seats.Request
	_, _ = leases.Seats.Enter(c, &instant) // The look that follows meets any failure.
	instant.Leave()
}

// warn adds to a holder's answer when to ask again, and the warning if one is due.
func (p reporter) warn(answer *presence.Answer, leases *node.Node, r *http.Request) {
	if p.gate.WhenFull == allow {
		return
	}
	var risk rules.Risk
	leases.Inspect(p.gate.enter.Application, func(view arcs.View) { risk = view.Risk(p.user, p.resource) })
	due, check := presence.Plan(risk, p.gate.enter.Terms)
	if answer.Check = check.Seconds(); due {
		answer.Panel = p.gate.pages.Paint(page.Warning(r.Header.Get("Accept-Language"), risk.Reason == rules.ReasonMaxHold, risk.Left))
		answer.Urgent = risk.Reason == rules.ReasonIdle
	}
}

func (a *applicant) newAnswer(status page.Status) presence.Answer {
	return presence.Answer{
		Status: status, Pace: presence.Pace(a.gate.enter.Terms).Seconds(),
		Refusals: []int{a.noSeatCode(), http.StatusServiceUnavailable},
	}
}
