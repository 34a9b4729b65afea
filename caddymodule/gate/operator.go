package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/arcs/node/seats"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
)

// isAnonymous reports whether a placeholder tells visitors apart without saying who they are.
// The prefix also covers an address with a mask, such as {http.request.remote.host/32,64}.
func (p placeholder) isAnonymous() bool {
	return p.key == visitorKey || p.key == "http.vars.client_ip" || strings.HasPrefix(p.key, "http.request.remote") ||
		slices.Contains([]string{"X-Forwarded-For", "X-Real-Ip", "Cf-Connecting-Ip"}, p.header)
}

// compileOperatorOptions prepares the schedule and what the ledger needs. The user is already compiled.
func (g *Gate) compileOperatorOptions() (err error) {
	g.enter.Anonymous = slices.ContainsFunc(g.user.placeholders, placeholder.isAnonymous)
	if g.Group != "" {
		if g.group, err = parseTemplate(g.Group); err != nil {
			return fmt.Errorf("group %w", err)
		}
		g.readsURL = g.readsURL || g.group.usesPath
	}
	g.schedule, err = g.Schedule.compile()
	return err
}

// fillOperatorOptions follows the filling of the capacity, which a schedule replaces.
func (v *visit) fillOperatorOptions() {
	g := v.gate
	if g.schedule != nil {
		if capacity, covered := g.schedule.At(time.Now()); covered {
			v.capacity = capacity
		}
	}
	// A gate may take its user from an earlier one, as {arcs.user}.
	v.anonymous = g.enter.Anonymous || v.byAddress || v.earlier != nil && v.earlier.anonymous && v.earlier.user == v.user
	if g.Group == "" {
		return
	}
	// The group is only for the ledger, so nobody is refused for having none, or one that cannot be stored.
	text, empty := g.group.fill(v.stack)
	if empty != nil {
		return
	}
	if group, err := identifier(text, g.FoldCase); err == nil {
		v.group = group
	} else if line := g.log.Check(zap.WarnLevel, "a placeholder gave an unusable group"); line != nil {
		line.Write(zap.String("user", v.user), zap.Error(err))
	}
}

// keptOut returns the refusal of someone whom an operator keeps out, or nil.
func (a *applicant) keptOut(notice seats.Notice) *refusal {
	if !notice.KeepsOut() {
		return nil
	}
	state := page.Removed
	if notice.Banned {
		state = page.Banned
	}
	return &refusal{http.StatusForbidden, page.Status{State: state, User: a.user, Resource: a.resource}}
}

// keptOutAfter is keptOut for an attempt that may have failed. A ban holds even at a gate that then lets everyone pass.
func (a *applicant) keptOutAfter(leases *node.Node, outlook *seats.Outlook, failure error) *refusal {
	if failure != nil && leases != nil {
		return a.keptOut(seats.Notice{Banned: leases.Seats.Banned(a.command())})
	}
	return a.keptOut(outlook.Notice)
}
