package gate

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs"
	"github.com/caddy-arcs/caddy-arcs/arcs/edits"
	"github.com/caddy-arcs/caddy-arcs/arcs/engine"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/editor"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/form"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/whoami"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/reply"
)

// statusClientLeft is what Caddy's proxy raises when the client has gone.
const statusClientLeft = 499

func (l *lock) commit(op arcs.Op, args edits.Args) (arcs.Result, error) {
	c := l.command().Key().Command(op)
	c.Edit = &args
	result, err := l.leases.Commit(engine.Call{Command: c})
	if err != nil {
		l.gate.log.Warn("an edit is not recorded", zap.String("user", l.user), zap.String("resource", l.resource), zap.Error(err))
	}
	return result, err
}

// serveOpening passes on a holder's request that is not a save, and records it if the app accepts it.
func (l *lock) serveOpening(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	opening := edits.Args{Source: editor.SourceOf(r)}
	if opening.Source == edits.Editor && len(l.gate.release) > 0 {
		_ = l.leases.Sync() // After a failure the version is older, which is safe.
	}
	// The version is read first, since the text that the app then shows cannot be older.
	news := false
	l.inspect(func(view arcs.View) {
		opening.Version = view.Edits().Version(l.resource, view.Moment().Time)
		news = view.Edits().IsNews(l.user, l.resource, &opening, view.Moment().Time)
	})
	if opening.Source == edits.Editor {
		l.page = editor.NewPage(opening.Version)
	}
	if !news {
		return next.ServeHTTP(w, r)
	}
	observer := reply.Observe(w, func(status int) {
		if status/100 == 2 || status == http.StatusNotModified {
			_, _ = l.commit(arcs.Open, opening) // The holder may read on while the store is failing.
		}
	})
	err := next.ServeHTTP(observer, r)
	if err == nil {
		observer.Begin(http.StatusOK)
	}
	return err
}

// serveSave passes on a holder's save, unless it is stale. The log decides that, so it holds on every node.
func (l *lock) serveSave(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	// Without all the fields, any editor in the reply counts as this one.
	var sent []form.Field
	if f, _ := form.Read(r); f.IsWhole() {
		sent = f.Fields
	}
	l.page = l.claims
	begun, err := l.commit(arcs.BeginSave, l.claims)
	switch {
	case err != nil && l.gate.FailOpen:
		return next.ServeHTTP(w, r)
	case err != nil:
		return l.answer(w, r, *errUnavailable)
	case begun.Fence == 0:
		l.onSeat.Retreat()
		latest, _ := l.conflict()
		return l.refuseStale(w, r, latest)
	}
	end := func(outcome edits.Outcome) {
		_, _ = l.commit(arcs.EndSave, edits.Args{Save: begun.Fence, Outcome: outcome}) // A save that stays pending counts too.
	}

	q := l.question(r)
	var shown editor.Reply
	var observer *reply.Observer
	observer = reply.Observe(w, func(status int) {
		switch {
		case isUnanswered(status):
		case status >= http.StatusBadRequest || !l.releases: // A later gate that refuses the save clears releases.
			end(edits.Rejected)
		case isRedirect(status) && q != nil && l.isSentAway(w, r, q):
			l.saveSentAway = true
			end(edits.Rejected)
		case editor.MayShowForm(status, w.Header()):
			l.releases, observer.Body = false, shown.Add
		default:
			end(edits.Saved)
		}
	})
	// The reply is searched for the editor, so it must not be compressed.
	r.Header.Set("Accept-Encoding", "identity")
	err = next.ServeHTTP(observer, r)
	if raised, ok := errors.AsType[caddyhttp.HandlerError](err); ok {
		observer.Begin(max(raised.StatusCode, http.StatusBadRequest))
	} else if err == nil {
		observer.Begin(http.StatusOK)
	}
	switch {
	case observer.Body == nil:
	case l.gate.denied != nil && shown.Matches(l.gate.denied):
		end(edits.Rejected)
		l.onSeat.TurnAway()
	case err != nil || shown.ShowsForm(w.Header(), sent):
		end(edits.Unsure)
	default:
		end(edits.Saved)
		l.onSeat.GiveUp()
	}
	return err
}

// isSentAway tells the redirect that turns an outsider away from the one that follows a save. The former leads
// where a GET of the editor does. That alone could be so after a real save too, if it deleted the document, and
// to forget a real save would lose text. So there must also be a reason to think that the user is an outsider.
func (l *lock) isSentAway(w http.ResponseWriter, r *http.Request, q *question) bool {
	place := func(reply http.Header) string {
		place, _, _ := strings.Cut(reply.Get("Location"), "?")
		return place
	}
	unknown := !l.opened && l.gate.asksApp() && l.permission != granted
	// A document may itself have a name such as "session", and a redirect to it then proves nothing.
	namedAlike := whoami.IsSignInPage(l.resource) || whoami.IsSignInPage(originalURL(r).RequestURI())
	if !unknown && (namedAlike || !whoami.IsSignInPage(w.Header().Get("Location"))) {
		return false
	}
	answer := q.ask(w, r)
	return isRedirect(answer.status) && place(answer.header) == place(w.Header())
}

// isUnanswered reports whether the status comes from a proxy that cannot know what the app did.
func isUnanswered(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusGatewayTimeout || status == statusClientLeft
}

func (l *lock) conflict() (latest edits.Save, stale bool) {
	l.inspect(func(view arcs.View) { latest, stale = view.Edits().Conflict(l.user, l.resource, &l.claims) })
	return latest, stale
}

func (l *lock) refuseStale(w http.ResponseWriter, r *http.Request, latest edits.Save) error {
	l.gate.log.Info("refused a stale save", zap.String("user", l.user), zap.String("resource", l.resource), zap.String("saved_by", latest.User))
	saved := &page.Saved{
		At: latest.Wall.Time(), Own: latest.User == l.user, Unsure: latest.Outcome != edits.Saved,
		Overwrite: strconv.FormatUint(latest.Number, 10), OverwriteQuery: editor.OverwriteQuery(l.resource, latest.Number),
	}
	// Someone who has lost access since they opened the editor learns no name.
	if l.gate.ShowHolders && l.access(w, r, false) == granted {
		saved.By = latest.User
	}
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		saved.CurrentURL = l.currentURL(w, r)
	}
	w.Header().Set(editor.OverwriteHeader, saved.Overwrite)
	return l.answer(w, r, refusal{http.StatusConflict, page.Status{State: page.Stale, User: l.user, Resource: l.resource, Saved: saved}})
}
