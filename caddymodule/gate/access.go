package gate

import (
	"maps"
	"net/http"
	"net/url"
	"strings"

	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// permission is what the app says of a user who asks for the editor.
type permission uint8

const (
	unasked permission = iota
	granted
	// unclear lets the user wait for the lock, but neither see its holder nor take over.
	unclear
	denied
)

// asksApp reports whether the gate, where it is a lock, has anything to keep from outsiders.
func (g *Gate) asksApp() bool { return g.ShowHolders || g.Takeover || g.MayOpen != "" }

// access returns the user's permission, and asks the app unless it has lately granted it. Afresh asks in any case.
func (l *lock) access(w http.ResponseWriter, r *http.Request, afresh bool) permission {
	key := l.command().Key()
	switch {
	case l.permission != unasked:
	case !afresh && l.gate.grants.has(key):
		l.permission = granted
	default:
		if l.permission = l.ask(w, r); l.permission == granted {
			l.gate.grants.add(key)
		} else {
			l.gate.grants.drop(key)
		}
	}
	return l.permission
}

func (l *lock) ask(w http.ResponseWriter, r *http.Request) permission {
	q := l.question(r)
	if q == nil {
		return unclear
	}
	answer := q.ask(w, r)
	opened := false
	l.inspect(func(view arcs.View) { _, opened = view.Edits().Seen(l.user, l.resource) })
	switch status := answer.status; {
	case answer.isYes(), status == http.StatusMethodNotAllowed && opened:
		return granted
	case status == http.StatusMethodNotAllowed || status >= http.StatusInternalServerError,
		// The form may go to a URL that takes no GET, and someone who has typed text must get it back.
		opened && (r.Method != http.MethodGet || standsForPost(r)):
		l.gate.log.Warn("the app did not show its editor, so the lock names no holder: check may_open", zap.String("path", q.path), zap.Int("status", status))
		return unclear
	}
	return denied
}

// question returns the request's one question, or nil if may_open gives no URI. The first call
// must come before the request goes on, since later handlers change it.
func (l *lock) question(r *http.Request) *question {
	if l.asked == nil {
		target, err := l.editorURL(r, r.URL)
		if err != nil {
			l.gate.log.Warn("may_open gives no URI", zap.Error(err))
			return nil
		}
		l.asked = l.gate.newQuestion(r, target, l.next)
	}
	return l.asked
}

// editorURL is may_open's, or else the request's own as a GET can ask for it.
func (l *lock) editorURL(r *http.Request, own *url.URL) (*url.URL, error) {
	if l.gate.MayOpen == "" {
		target := *own
		// Of a form, it gets the fields that name the document, and none that could say to change it.
		names := url.Values{}
		for _, field := range l.gate.formFields {
			if value, known := l.stack.formField(field); known {
				names.Set(field, value)
			}
		}
		query, _, _ := strings.Cut(target.RawQuery, methodParameter)
		target.RawQuery = joinQueries(without(query, names), names.Encode())
		return &target, nil
	}
	var target *url.URL
	err := l.gate.position.AsMatched(r, l.gate.match, func() (err error) {
		target, err = l.gate.mayOpen.url(l.stack)
		return err
	})
	return target, err
}

// currentURL is where the browser finds the current version, or is empty if that is not known.
func (l *lock) currentURL(w http.ResponseWriter, r *http.Request) string {
	// The request's URL may have lost a prefix on its way here.
	sent := originalURL(r)
	target, err := l.editorURL(r, sent)
	if err != nil {
		return ""
	}
	// The form may go to a URL that shows nothing. The page that sent it is then the editor, unless a
	// preview has led to the form's own URL, or the site's policy has cut the referrer to its origin.
	if l.gate.MayOpen == "" && l.question(r).ask(w, r).status >= http.StatusBadRequest {
		if target, err = url.Parse(r.Referer()); err != nil || target.Host != r.Host || target.RequestURI() == "/" || target.RequestURI() == sent.RequestURI() {
			return ""
		}
	}
	prefix, stripped := strings.CutSuffix(sent.EscapedPath(), r.URL.EscapedPath())
	if !stripped || l.gate.MayOpen == "" {
		prefix = ""
	}
	// Two slashes would begin the name of another site.
	return "/" + strings.TrimLeft(prefix+target.RequestURI(), "/")
}

// relayDenial gives an outsider what the app says to them, as if there were no lock.
func (l *lock) relayDenial(w http.ResponseWriter, r *http.Request) error {
	l.retreat()
	reply.ForbidCaching(w)
	switch d := l.asked.answer; {
	case d.err != nil:
		maps.Copy(w.Header(), d.header)
		return d.err
	case d.cut:
		return l.answer(w, r, *d.refusal())
	default:
		maps.Copy(w.Header(), d.header)
		w.WriteHeader(d.status)
		_, _ = w.Write(d.body.Bytes()) // Only a client that has left makes a write fail.
		return nil
	}
}

// admit says why a control request at a lock may not go on, if it may not.
func (c controlRequest) admit(w http.ResponseWriter, r *http.Request, v *visit) error {
	leases, err := v.gate.app.Node(r.Context())
	if err != nil || !v.isLock() || !v.gate.asksApp() {
		return nil //nolint:nilerr // The action meets the same error, and answers it.
	}
	l, holds := &lock{visit: v, leases: leases, next: c.next}, false
	v.lock = l
	l.inspect(func(view arcs.View) { _, holds = view.Holder(v.user, v.resource) })
	if holds && c.action != takeoverAction {
		return nil
	}
	switch permission := l.access(w, r, c.action == takeoverAction); {
	case permission == denied:
		return l.asked.answer.refusal()
	case permission == unclear && c.action == takeoverAction:
		return badRequest(http.StatusForbidden, "The app has not shown that you may open this.")
	}
	return nil
}

// hideHolders takes out of a status what only those whom the app lets in may know or do.
func (l *lock) hideHolders(w http.ResponseWriter, r *http.Request, s *page.Status) {
	if l != nil && !s.Interrupted && (s.Takeover || len(s.Holders) > 0) && l.access(w, r, false) != granted {
		s.Takeover, s.Holders = false, nil
	}
}
