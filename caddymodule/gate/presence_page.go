package gate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/inject"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/presence"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
)

// The words that presence and activity take.
const (
	presenceOff     = "off"
	activityTraffic = "traffic"
	activityInput   = "input"
)

// scripting is what a gate needs in order to add the script to pages.
type scripting struct {
	// id and options are the gate's names in a ticket.
	id, options string
	endpoints   presence.Endpoints
	handshakes  presence.Handshakes
}

func (g *Gate) checkPresence() error {
	switch {
	case g.Presence != "" && g.Presence != presenceOff:
		return fmt.Errorf("presence is %q: write off, or leave it out", g.Presence)
	case !slices.Contains([]string{"", activityTraffic, activityInput}, g.Activity):
		return fmt.Errorf("activity is %q: write traffic or input", g.Activity)
	case g.Presence == presenceOff && g.Activity == activityInput:
		return fmt.Errorf("`activity %s` needs the gate's script, which `presence %s` turns off: keep one of the two lines", activityInput, presenceOff)
	}
	return nil
}

// provisionPresence must come before the gate's matchers are loaded, which clears them.
func (g *Gate) provisionPresence() error {
	if g.Presence == presenceOff {
		return nil
	}
	shortHash := func(text []byte) string {
		sum := sha256.Sum256(text)
		return hex.EncodeToString(sum[:5])
	}
	options, err := json.Marshal(g)
	g.scripting = &scripting{id: shortHash([]byte(g.enter.Application + "\x00" + g.Resource)), options: shortHash(options)}
	return err
}

func originalURL(r *http.Request) *url.URL {
	return r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request).URL
}

// routePage is route for a request that opens a page, which gets the script on its way back.
// However many gates the request passes, the first that has a script adds it for them all.
func (v *visit) routePage(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	v.stack.scripted = true
	tagging := inject.NewWriter(w, r, presence.Script(), scriptedPage{v, r, r.Host})
	defer tagging.Abandon()
	if err := v.route(tagging, r, next); err != nil {
		return err
	}
	if tagging.Close() != nil {
		// Part of the page has gone out, and it must not look complete.
		panic(http.ErrAbortHandler)
	}
	return nil
}

// scriptedPage is an inject.Page.
type scriptedPage struct {
	first   *visit
	request *http.Request
	host    string
}

// Script implements inject.Page.
func (p scriptedPage) Script(s *inject.Script, status int, reply http.Header) {
	g, r := p.first.gate, p.request
	original := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	g.scripting.endpoints.Describe(s, p.host, original.URL, func(method string, target *url.URL) bool {
		return g.position.LeadsToGate(r, method, target)
	})
	for v := p.first.stack.latest; v != nil; v = v.earlier {
		if !v.seated || v.lock == nil {
			continue
		}
		if isEditor := original.Method == http.MethodGet && status < http.StatusBadRequest; isEditor && v.gate.MayOpen == "" {
			v.gate.grants.add(v.command().Key())
		}
		// A page that came from a cache would claim an opening that is not its own.
		if cookie := v.lock.pageCookie(); cookie != "" && (original.Method == http.MethodPost || !inject.MayBeReused(reply)) {
			s.Data += "&opening=" + url.QueryEscape(cookie)
		}
	}
	// No cache keeps the reply to a form, and its gates may have gone by a body that the script cannot send again.
	if original.Method == http.MethodPost {
		if seats := p.seats(reply); seats != nil {
			text, _ := json.Marshal(seats) // Texts and numbers cannot fail.
			s.Data += "&seats=" + url.QueryEscape(string(text))
		}
	}
}

func (p scriptedPage) seats(reply http.Header) (seats []presence.Answer) {
	sent := originalURL(p.request)
	editorURI := sent.EscapedPath() + "?" + queryForPost(p.request, sent.RawQuery)
	for v := p.first.stack.latest; v != nil; v = v.earlier {
		if !v.seated || v.gate.scripting == nil {
			continue
		}
		// Without a ticket the script stays silent, and traffic decides.
		if ticket, err := v.issueTicket(reply, p.request, editorURI); err == nil {
			answer := v.newAnswer(page.Status{State: page.Holding, Resource: v.resource, Lock: v.isLock()})
			answer.Ticket = ticket
			seats = append(seats, answer)
		}
	}
	return seats
}

// LeftAlone implements inject.Page. Nothing will report input in this page, so its requests must count.
func (p scriptedPage) LeftAlone(reply http.Header) {
	for _, g := range p.inputGates() {
		p.first.stack.cookies.DropKey(reply, g.scripting.id)
	}
}

// EditsIfLeftAlone implements inject.Page.
func (p scriptedPage) EditsIfLeftAlone() bool { return len(p.inputGates()) > 0 }

// inputGates are those that rely on this page to report input.
func (p scriptedPage) inputGates() (gates []*Gate) {
	for v := p.first.stack.latest; v != nil && !presence.IsFrame(p.request); v = v.earlier {
		if v.gate.Activity == activityInput {
			gates = append(gates, v.gate)
		}
	}
	return gates
}

// issueTicket returns the ticket for a visit's seat. The reply may get a cookie.
func (v *visit) issueTicket(reply http.Header, r *http.Request, editorURI string) (string, error) {
	own := v.gate.scripting
	secret, err := v.gate.secret(r)
	if err != nil {
		return "", err
	}
	ticket := presence.Ticket{Gate: own.id, Options: own.options, User: v.user, Resource: v.resource, Capacity: v.capacity, Priority: v.priority}
	ticket.Group, ticket.Anonymous = v.group, v.anonymous
	if ticket.Address = v.address; v.isLock() && v.gate.asksApp() {
		ticket.Editor = editorURI
	}
	return ticket.Seal(secret, v.stack.cookies.NeedKey(reply, own.id, visitor.OverHTTPS(r)), time.Now()), nil
}

func (g *Gate) secret(r *http.Request) (string, error) {
	leases, err := g.app.Node(r.Context())
	if err != nil {
		return "", err
	}
	return leases.Secret(g.enter.Application)
}
