package dashboard

import (
	"errors"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

var (
	errAnonymous   = errors.New("nobody is signed in, so `admins` admits nobody: put basic_auth or another authentication provider before arcs_dashboard")
	errNotAdmin    = errors.New("you are signed in, but not as one of the dashboard's `admins`")
	errCrossOrigin = errors.New("an action must come from the dashboard's own page, not from another origin")
)

func checkAdmins(users []string) error {
	if slices.Contains(users, "") {
		return errors.New("admins has an empty name: name each user, and check that any variable is set")
	}
	return nil
}

// Reads implements routes.Reader.
func (h *Handler) Reads() []routes.Reading {
	if len(h.Admins) == 0 {
		return nil
	}
	return []routes.Reading{{Text: "{http.auth.user.id}", Required: true}}
}

// authorize applies the access rules.
func (h *Handler) authorize(r *http.Request) error {
	if h.policy.Explicit() || len(h.Admins) == 0 {
		if err := h.policy.Check(r); err != nil {
			return err
		}
	}
	switch user := signedIn(r); {
	case len(h.Admins) == 0:
	case user == "" || h.position.ForgedHeader(r) != "":
		return errAnonymous
	case !slices.Contains(h.Admins, user):
		return errNotAdmin
	}
	if new(http.CrossOriginProtection).Check(r) != nil {
		return errCrossOrigin
	}
	return nil
}

func (h *Handler) deny(w http.ResponseWriter, r *http.Request, why error) {
	status, cause := http.StatusForbidden, why.Error()
	if errors.Is(why, access.ErrTooEarly) {
		status = http.StatusTooEarly
	} else if !h.policy.Explicit() && len(h.Admins) == 0 && !errors.Is(why, errCrossOrigin) {
		cause += "; or set `admins` to admit signed-in users from anywhere"
	}
	if entry := h.refusals.Check(zap.WarnLevel, "access denied"); entry != nil {
		entry.Write(append(caller(r), zap.Int("status", status), zap.String("cause", cause))...)
	}
	http.Error(w, cause, status)
}

func signedIn(r *http.Request) string {
	user, _ := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer).GetString("http.auth.user.id")
	return user
}

// caller says in the log who made a request.
func caller(r *http.Request) []zap.Field {
	fields := []zap.Field{zap.String("client_ip", access.ClientIP(r))}
	if user := signedIn(r); user != "" {
		fields = append(fields, zap.String("admin", user))
	}
	return fields
}
