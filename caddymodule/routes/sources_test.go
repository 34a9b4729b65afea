package routes

import (
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/caddyauth"
)

func TestAnAuthenticationPluginMaySetAnyPlaceholder(t *testing.T) {
	for provider, want := range map[string]bool{"http_basic": false, "jwt": true} {
		for _, login := range []*caddyauth.Authentication{
			{ProvidersRaw: caddy.ModuleMap{provider: nil}},
			{Providers: map[string]caddyauth.Authenticator{provider: nil}},
		} {
			if got := (tree{{handler: login}}).hasPlugin(); got != want {
				t.Errorf("hasPlugin is %v for %+v", got, login)
			}
		}
	}
}
