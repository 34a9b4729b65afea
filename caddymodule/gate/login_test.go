package gate

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/caddymodule/gate/whoami"
	"github.com/caddy-arcs/caddy-arcs/internal/testing/nodetest"
)

func TestSignInChangesTheCookiesOnlyInACluster(t *testing.T) {
	cookieFrom := func(rig *nodetest.Rig) string {
		login, reply := httptest.NewRequest(http.MethodPost, "/login", nil), http.Header{}
		login.Header.Set("Cookie", "session=1")
		(&Gate{app: nodeApp{rig: rig}}).tellOtherNodes(login, reply, whoami.SignInCookie)
		return reply.Get("Set-Cookie")
	}
	nodetest.WithCluster(t, func(a, _ *nodetest.Rig) {
		if first := cookieFrom(a); !strings.HasPrefix(first, whoami.SignInCookie) || first == cookieFrom(a) {
			a.Errorf("got %q, want a cookie that is new each time", first)
		}
	})
	nodetest.WithRig(t, func(alone *nodetest.Rig) {
		if got := cookieFrom(alone); got != "" {
			alone.Errorf("one node set %q", got)
		}
	})
}
