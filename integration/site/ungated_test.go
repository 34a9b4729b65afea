package site

import (
	"net/http"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestGatesLeaveAMountedAPIAlone(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site(h.RefusingGate("seats 0")+`
		encode gzip
		handle /arcs/app {
			respond app
		}
		handle_path /arcs/* {
			arcs_api
		}
		handle_path /mixed/* {
			arcs_api /default
			respond app
		}
		respond app`))

	server.API("/arcs/default").Expect(1, h.Begin("alice", ""))
	for _, path := range []string{"/", "/arcs/app", "/mixed/other", "/arcs/../other"} {
		server.Expect(http.StatusTooManyRequests, h.Visit("alice", path))
	}
}

func TestAPIRouteThatCaddySkipsOpensNoGate(t *testing.T) {
	t.Parallel()
	server := h.Start(t, h.Site(`route {
		handle {
			header X-Frame-Options DENY
		}
		`+h.RefusingGate("seats 0")+`
		handle_path /arcs/* {
			arcs_api
		}
		respond app
	}`))
	server.Expect(http.StatusTooManyRequests, h.Visit("alice", "/arcs/default"))
}
