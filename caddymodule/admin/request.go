package admin

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-arcs/caddy-arcs/arcs/node"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/host"
	"github.com/caddy-arcs/caddy-arcs/caddymodule/manage"
)

// request is an admin request, with the config that was running when it came.
type request struct {
	*http.Request
	query  url.Values
	app    host.App
	leases *node.Node
	// log says who sent it.
	log *zap.Logger
}

func newRequest(r *http.Request, query url.Values) (*request, error) {
	config := caddy.ActiveContext()
	if config.Context == nil {
		return nil, failf(http.StatusNotImplemented, "no config is running yet: Caddy may still be starting")
	}
	module, _ := config.AppIfConfigured(host.AppName) // A running config has no app that failed.
	app, ok := module.(interface {
		host.App
		caddy.Module
	})
	if !ok {
		return nil, failf(http.StatusNotImplemented, "the running config has no arcs app: add an arcs_gate, an arcs_api or a global arcs block, and reload")
	}
	leases, err := app.Node(r.Context())
	return &request{r, query, app, leases, config.Logger(app).With(sender(r, query.Get("operator"))...)}, err
}

// sender keeps what the connection shows apart from what the client claims.
func sender(r *http.Request, claimed string) []zap.Field {
	address := r.RemoteAddr
	if socket, ok := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); ok {
		address = "unix/" + socket.Name // Its clients have no address of their own.
	}
	fields := []zap.Field{zap.String("via", "admin"), zap.String("client", address)}
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		certificate := r.TLS.PeerCertificates[0]
		sum := sha256.Sum256(certificate.Raw)
		fields = append(fields, zap.Stringer("certificate", certificate.Subject), zap.String("certificate_sha256", hex.EncodeToString(sum[:])))
	}
	if claimed != "" {
		fields = append(fields, zap.String("reported_operator", fmt.Sprintf("%.256s", claimed)))
	}
	return fields
}

// desk opens the application that the query names, or else the default one.
func (r *request) desk() (*manage.Desk, error) {
	return manage.Open(r.Context(), r.app, cmp.Or(r.query.Get("application"), host.DefaultApplication))
}

// desks opens the application with this ID, or with none all.
func (r *request) desks(id string) ([]*manage.Desk, error) {
	if id != "" {
		desk, err := manage.Open(r.Context(), r.app, id)
		return []*manage.Desk{desk}, err
	}
	var desks []*manage.Desk
	for _, application := range r.app.Applications() {
		desk, err := manage.Open(r.Context(), r.app, application.ID)
		if err != nil {
			return nil, err
		}
		desks = append(desks, desk)
	}
	return desks, nil
}
