package gate

import (
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/page"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/visitor"
)

var sameOrigin http.CrossOriginProtection

// serveButton answers a button of the waiting page that was pressed without JavaScript, and reports
// whether the request was one. It treats it as the control request that the script would have sent.
func (g *Gate) serveButton(w http.ResponseWriter, posted *http.Request, next caddyhttp.Handler) (bool, error) {
	if posted.Method != http.MethodPost || g.pages == nil {
		return false, nil
	}
	target := visitor.Target(posted)
	_, action, _ := visitor.TakeParameter(target, page.ActionParameter)
	if action != releaseAction && action != takeoverAction {
		return false, nil
	}
	// The gate's matcher may cover only GET, and the app must not get an empty form.
	r := posted.Clone(posted.Context())
	r.Method, r.Body, r.ContentLength = http.MethodGet, http.NoBody, 0
	visitor.DropParameter(r, page.ActionParameter)
	visitor.DropParameter(r, page.ResourceParameter)
	if applies, err := g.applies(r); !applies {
		return err != nil, err
	}
	_, resource, _ := visitor.TakeParameter(target, page.ResourceParameter)
	r.Header.Set(actionHeader, action)
	r.Header.Set(resourceHeader, resource)

	v := g.newVisit(r)
	v.stack.response = w
	defer v.stack.finish()
	if sameOrigin.Check(posted) != nil {
		return true, v.answer(w, r, *badRequest(http.StatusForbidden, "Another site may not send control requests."))
	}
	code, _, err := newControlRequest(r, v, next).answer(w, r)
	switch {
	case errors.Is(err, errAnswered):
		return true, nil
	case err != nil:
		return true, v.refuse(w, r, err)
	case code != http.StatusOK:
		return true, v.answer(w, r, refusal{code, page.Status{State: page.NotTakenOver}})
	case action == releaseAction:
		return true, v.answer(w, r, refusal{code, page.Status{State: page.Left}})
	}
	visitor.Redirect(w, page.WithoutAction(target), http.StatusSeeOther)
	return true, nil
}
