package gate

import (
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
)

const (
	stackVar   = "arcs.gates"
	visitorKey = "arcs.visitor"
	// loggedUserKey is what Caddy's access log shows as user_id.
	loggedUserKey = "http.auth.user.id"
)

// visit is one request at one gate. It holds all that the request needs, so
// that they share an allocation, and no more, since every request pays for its size.
type visit struct {
	passage
	earlier  *visit
	position int32
	// borrowed says that the user comes from a cookie of ours, and not from the request's credentials.
	borrowed bool
	// nameIsOld says that whoami should ask again, if the request gets to the app.
	nameIsOld bool
	// ownStack is the stack if this is the request's first gate.
	ownStack stack
}

// stack is what the gates of one request share.
type stack struct {
	request  *http.Request
	response http.ResponseWriter
	repl     *caddy.Replacer
	// latest is the last visit that has a user.
	latest *visit
	// visitor is set once a gate that goes by the cookie has read it.
	visitor string
	// logout is set once a gate has taken the request for a logout.
	logout *logoutRequest
	// introduced says that a gate has looked for the visitor cookie, and offered it if need be.
	introduced bool
	// cookies have been taken out of the request.
	cookies presence.Cookies
	// scripted says that a gate will add the script to the reply.
	scripted bool
	// finished says that the request has been served.
	finished bool
}

func (g *Gate) newVisit(r *http.Request) *visit {
	v := new(visit)
	v.applicant = applicant{gate: g, capacity: g.enter.Capacity, priority: g.enter.Priority}
	ctx := r.Context()
	vars := ctx.Value(caddyhttp.VarsCtxKey).(map[string]any)
	if shared, stacked := vars[stackVar].(*stack); stacked {
		v.stack, v.earlier, shared.finished = shared, shared.latest, false
		return v
	}
	v.stack = &v.ownStack
	v.stack.request, v.stack.repl = r, ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	v.stack.cookies = presence.TakeCookies(r)
	vars[stackVar] = v.stack
	v.stack.repl.Map(v.stack.placeholder)
	return v
}

// read gives a placeholder's value. The replacer would allocate for the two
// kinds that commonly name users.
func (s *stack) read(p *placeholder) (value string, known bool) {
	switch {
	case p.header != "":
		return strings.Join(s.request.Header[p.header], ","), true
	case p.key == visitorKey && s.visitor != "":
		return s.visitor, true
	}
	return s.repl.GetString(p.key)
}

// placeholder is a caddy.ReplacerFunc.
func (s *stack) placeholder(key string) (any, bool) {
	v := s.latest
	switch {
	case key == visitorKey:
		return visitor.ID(s.request)
	case strings.HasPrefix(key, formPrefix):
		return s.formField(key[len(formPrefix):])
	case v == nil:
	case key == "arcs.user", key == loggedUserKey && s.finished:
		return v.user, true
	case key == "arcs.resource" && v.resource != "":
		return v.resource, true
	case key == "arcs.seat" && v.seated:
		return v.onSeat.Seat, true
	case key == "arcs.fence" && v.seated:
		return v.onSeat.Fence, true
	case key == "arcs.position" && v.position > 0:
		return int(v.position), true
	}
	return nil, false
}

// finish lets the access log have the user, unless a login of Caddy's has named one. Any sooner,
// and later handlers would take the name for proof of such a login.
func (s *stack) finish() { s.finished = true }

// String keeps the stack's insides out of {vars.*} and logs.
func (*stack) String() string { return "" }

// retreat undoes the grants that earlier gates made for this request.
func (v *visit) retreat() {
	for earlier := v.earlier; earlier != nil; earlier = earlier.earlier {
		earlier.releases = false
		earlier.onSeat.Retreat()
	}
}
