package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/access"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/routes"
)

var (
	errAnonymous = errors.New("nobody is signed in, so `admins` admits nobody: put basic_auth or another authentication provider before arcs_dashboard, " +
		"or after forward_auth, set `user` to a header that it copies")
	errNotAdmin    = errors.New("you are signed in, but not as one of the dashboard's `admins`")
	errCrossOrigin = errors.New("an action must come from the dashboard's own page, not from another origin")
)

func checkAdmins(users []string) error {
	if slices.Contains(users, "") {
		return errors.New("admins has an empty name: name each user, and check that any variable is set")
	}
	return nil
}

const defaultUser = "{http.auth.user.id}"

// expandAdmins fills in placeholders such as {env.ADMIN}.
func expandAdmins(written []string) (users []string, err error) {
	for _, user := range written {
		users = append(users, strings.TrimSpace(caddy.NewReplacer().ReplaceKnown(user, "")))
	}
	return users, checkAdmins(users)
}

func checkUser(text string) error {
	if text != "" && !strings.Contains(text, "{") {
		return fmt.Errorf("user %q would give everyone that name: give a placeholder, such as {header.Remote-User}", text)
	}
	return nil
}

// Reads implements routes.Reader.
func (h *Handler) Reads() []routes.Reading {
	if len(h.Admins) == 0 {
		return []routes.Reading{{Text: h.User}}
	}
	return []routes.Reading{{Text: cmp.Or(h.User, defaultUser), Required: true, Grants: len(h.Allow) == 0}}
}

// authorize applies the access rules.
func (h *Handler) authorize(r *http.Request) error {
	if h.policy.Explicit() || len(h.Admins) == 0 {
		if err := h.policy.Check(r); err != nil {
			return err
		}
	}
	switch user := h.signedIn(r); {
	case len(h.Admins) == 0:
	case user == "":
		return errAnonymous
	case !slices.Contains(h.admins, user):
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
		entry.Write(append(h.caller(r), zap.Int("status", status), zap.String("cause", cause))...)
	}
	http.Error(w, cause, status)
}

// signedIn returns "" if any placeholder of the user is empty, or if the client supplied it.
func (h *Handler) signedIn(r *http.Request) string {
	user, err := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer).ReplaceOrErr(cmp.Or(h.User, defaultUser), true, true)
	if err != nil || h.position.ForgedHeader(r) != "" {
		return ""
	}
	return strings.TrimSpace(user)
}

// caller says in the log who made a request.
func (h *Handler) caller(r *http.Request) []zap.Field {
	fields := []zap.Field{zap.String("client_ip", access.ClientIP(r))}
	if user := h.signedIn(r); user != "" {
		fields = append(fields, zap.String("admin", user))
	}
	return fields
}
