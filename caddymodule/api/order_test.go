package api

import (
	"regexp"
	"slices"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Two directives are ordered as the gate is: one before this package's init
// runs, as variables are set first, and one after.
var _ = func() bool {
	registerLikeTheGate("early_gate")
	return true
}()

func init() { registerLikeTheGate("late_gate") }

func registerLikeTheGate(name string) {
	httpcaddyfile.RegisterHandlerDirective(name, func(httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		return new(caddyhttp.StaticError), nil
	})
	httpcaddyfile.RegisterDirectiveOrder(name, httpcaddyfile.After, "encode")
}

func TestPrecedesTheGateWhicheverRegistersFirst(t *testing.T) {
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(":80 {\nearly_gate\nlate_gate\narcs_api\n}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	got := regexp.MustCompile(`arcs_api|error`).FindAllString(string(config), -1)
	if want := []string{"arcs_api", "error", "error"}; !slices.Equal(got, want) {
		t.Errorf("handlers run as %v, want %v", got, want)
	}
}
