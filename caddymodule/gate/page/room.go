package page

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
)

// Without JavaScript, a button posts to the page's own URL with these parameters added.
const (
	ActionParameter   = "arcs_action"
	ResourceParameter = "arcs_resource"
)

// These states are only shown, and no status has them.
const (
	// Left: the visitor has given up their place.
	Left State = "left"
	// NotTakenOver: a takeover without JavaScript has failed.
	NotTakenOver State = "not_taken_over"
	// early: the gate has not opened.
	early State = "early"
	// drawn: the gate has opened, but the page has not yet learnt its position.
	drawn State = "drawn"
	// entered: the page is still there after it has entered, as it is for a download.
	entered State = "entered"
)

// usualRefresh is in seconds, and is for a status that names no time to come back.
const usualRefresh = 5

// Refresh is the seconds after which a page without JavaScript loads itself again.
func (d *data) Refresh() int { return cmp.Or(d.RetryAfterSeconds, usualRefresh) }

// Room has the words of a waiting room.
func (d *data) Room() *roomMessages { return roomLanguages[d.Lang] }

// Countdown is the time until the opening, as hours, minutes and seconds.
func (d *data) Countdown() string {
	if d.marked {
		return countdownMark
	}
	left := d.OpensInSeconds
	return fmt.Sprintf("%d:%02d:%02d", left/3600, left/60%60, left%60)
}

// Action is where a button posts to, once the name of its action is added.
func (d *data) Action() string {
	if d.marked {
		return actionMark
	}
	query := ""
	if start := strings.IndexByte(d.target, '?'); start >= 0 {
		query = d.target[start:]
	}
	resource := strings.ReplaceAll(url.QueryEscape(d.Resource), "+", "%20")
	return visitor.WithParameter(visitor.WithParameter(query, ResourceParameter, resource), ActionParameter, "")
}

// Back is the page's URL without what a button added to it.
func (d *data) Back() string {
	if d.marked {
		return backMark
	}
	return visitor.Link(WithoutAction(d.target))
}

// WithoutAction takes a button's parameters out of a path and query.
func WithoutAction(target string) string {
	target, _, _ = visitor.TakeParameter(target, ActionParameter)
	target, _, _ = visitor.TakeParameter(target, ResourceParameter)
	return target
}

// shownState is the state whose wording the page starts with.
func (s *Status) shownState() State {
	if s.OpensInSeconds > 0 && (s.State == Waiting || s.State == Full) {
		return early
	}
	return s.State
}
