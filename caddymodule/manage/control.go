package manage

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules"
	"github.com/caddy-arcs/caddy-arcs/arcs/rules/controls"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
)

// Control is an override, a pause or a ban.
type Control struct {
	Kind controls.Kind `json:"kind"`
	// A ban has a User, and the others have a Resource.
	User     string `json:"user,omitempty"`
	Resource string `json:"resource,omitempty"`
	// Capacity is an override's, unless that is unlimited.
	Capacity *int      `json:"capacity,omitempty"`
	Message  string    `json:"message,omitempty"`
	By       string    `json:"by"`
	Since    time.Time `json:"since"`
	// Until is left out if the control lasts until an operator ends it.
	Until time.Time `json:"until,omitzero"`
}

func presentControl(c controls.Control) Control {
	shown := Control{Kind: c.Kind, Resource: c.Name, Message: c.Message, By: c.By, Since: c.Since.Time()}
	if c.Until != 0 {
		shown.Until = c.Until.Time()
	}
	switch c.Kind {
	case controls.Ban:
		shown.User, shown.Resource = c.Name, ""
	case controls.Override:
		shown.Capacity = limited(int(c.Capacity))
	case controls.Pause:
	}
	return shown
}

// Controls lists those that are about this user or this resource, or with neither, all.
func (d *Desk) Controls(user, resource string) []Control {
	var all []controls.Control
	d.leases.Inspect(d.id, func(v arcs.View) { all = v.Controls() })
	listed := []Control{}
	for _, c := range all {
		if shown := presentControl(c); user+resource == "" || user != "" && shown.User == user || resource != "" && shown.Resource == resource {
			listed = append(listed, shown)
		}
	}
	return listed
}

// Order is a set, pause, reset, ban or unban, as the operator typed it.
type Order struct {
	Verb, User, Resource, Capacity, For, Message string
	// By names the operator in the status.
	By string
}

var verbs = map[string]struct {
	op         arcs.Op
	logMessage string
}{
	"set": {arcs.Set, "capacity overridden"}, "pause": {arcs.Pause, "resource paused"}, "reset": {arcs.Reset, "resource reset"},
	"ban": {arcs.Ban, "user banned"}, "unban": {arcs.Unban, "user unbanned"},
}

// IsOrder reports whether Give takes the verb.
func IsOrder(verb string) bool { return verbs[verb].op != 0 }

// Give checks an order and carries it out. The log's fields say who gave it.
func (d *Desk) Give(ctx context.Context, log *zap.Logger, o Order) error {
	verb := verbs[o.Verb]
	c := arcs.Command{Op: verb.op, Control: &controls.Args{By: fmt.Sprintf("%.64s", strings.ToValidUTF8(o.By, "?"))}}
	var nameErr, valueErr, forErr, refused error
	if c.Op == arcs.Ban || c.Op == arcs.Unban {
		c.User, nameErr = checkName("user", o.User)
		log, refused = log.With(zap.String("user", c.User)), fmt.Errorf("%w: %q is not banned in the application %s", ErrNotFound, c.User, d.id)
	} else {
		c.Resource, nameErr = checkName("resource", o.Resource)
		log, refused = log.With(zap.String("resource", c.Resource)), fmt.Errorf("%w: %q has no override or pause in the application %s", ErrNotFound, c.Resource, d.id)
	}
	switch c.Op {
	case arcs.Set:
		c.Capacity, valueErr = parseCapacity(o.Capacity)
		log = log.With(zap.Intp("capacity", limited(int(c.Capacity))))
	case arcs.Pause:
		c.Control.Message, valueErr = parseMessage(o.Message)
		log = log.With(zap.String("message", c.Control.Message))
	}
	if c.Control.For, forErr = parseLength(o.For); c.Control.For > 0 {
		log = log.With(zap.Stringer("for", c.Control.For))
	}
	if err := cmp.Or(nameErr, valueErr, forErr, d.checkSubject(&c)); err != nil {
		return err
	}
	return d.force(ctx, log, verb.logMessage, c, refused)
}

func parseCapacity(text string) (int32, error) {
	if text = strings.TrimSpace(text); strings.EqualFold(text, "unlimited") {
		return rules.Unlimited, nil
	}
	capacity, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%w: the capacity is %.40q: give a whole number from 0, or unlimited", ErrBadValue, text)
	}
	return int32(capacity), nil
}

// parseMessage makes one line of a message, since it also goes into plain refusals.
func parseMessage(text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	if err := rules.CheckIdentifier(text); text != "" && err != nil {
		return "", fmt.Errorf("%w: the message %w", ErrBadValue, err)
	}
	return text, nil
}

const longestControl = 3650 * 24 * time.Hour

func parseLength(text string) (time.Duration, error) {
	if text = strings.TrimSpace(text); text == "" {
		return 0, nil
	}
	length, err := caddy.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || length < time.Second || length > longestControl {
		return 0, fmt.Errorf("%w: the duration is %.40q: give one from 1s to 3650d, such as 30m, 2h or 7d, or leave it out for no end", ErrBadValue, text)
	}
	return length, nil
}

// checkSubject refuses a name that would have no effect, since the operator would believe that it had.
func (d *Desk) checkSubject(c *arcs.Command) error {
	gates := host.GatesOf(d.app, d.id)
	var inUse bool
	d.leases.Inspect(d.id, func(v arcs.View) {
		_, inUse = v.Pool(c.Resource)
		inUse = inUse || v.HasUser(c.User) || v.Waits(c.User)
	})
	switch {
	case inUse || c.Op == arcs.Reset || c.Op == arcs.Unban:
	case c.Op == arcs.Ban:
		if lower := strings.ToLower(c.User); lower != c.User && slices.ContainsFunc(gates, func(g host.Gate) bool { return g.FoldsCase }) {
			return fmt.Errorf("%w: a gate with fold_case knows users only in lower case, so write %q", ErrBadName, lower)
		}
	case slices.ContainsFunc(gates, func(g host.Gate) bool { return !g.OnePool && g.Resource == c.Resource }):
		return fmt.Errorf("%w: %q has placeholders, so it stands for many resources: name one of them, as the status shows it", ErrBadName, c.Resource)
	case !slices.Contains(d.declared(), c.Resource) && !slices.ContainsFunc(gates, func(g host.Gate) bool { return couldName(g, c.Resource) }):
		return fmt.Errorf("%w: the application %s has no resource %q: write it as the status does, or declare it with a `pool` line", ErrNotFound, d.id, c.Resource)
	}
	return nil
}

var placeholders = regexp.MustCompile(`\{[^{}]+\}`)

// couldName reports whether some request could make a gate's placeholders give the resource.
func couldName(g host.Gate, resource string) bool {
	written := g.Resource
	if g.FoldsCase {
		if written = strings.ToLower(written); resource != strings.ToLower(resource) {
			return false
		}
	}
	literals := placeholders.Split(written, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	matched, _ := regexp.MatchString("^"+strings.Join(literals, ".+")+"$", resource) // Quoted text always compiles.
	return matched
}
