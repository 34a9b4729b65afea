package browser_test

import (
	"net/http"
	"testing"

	"github.com/caddy-arcs/caddy-arcs/integration/browser"
	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func TestPagesWorkUnderTheSitesPolicy(t *testing.T) {
	t.Parallel()
	chromium := browser.Start(t)
	for name, policy := range map[string]string{
		"self":    "default-src 'self'",
		"nothing": "default-src 'none'; require-trusted-types-for 'script'; sandbox",
	} {
		// Removing a header defers the whole block, until after our pages have set their policy.
		server := h.Start(t, h.Site(`
			header {
				Content-Security-Policy "`+policy+`"
				Content-Security-Policy-Report-Only "`+policy+`"
				-Server
			}
			arcs_dashboard /seats
			`+h.Gate("seats 1", "logout /logout")+`respond "`+welcome+`"`))
		server.Expect(http.StatusOK, h.Visit("alice", "/"))
		server.Expect(http.StatusTooManyRequests, h.Visit("carol", "/"))
		h.StayThere(t, server, h.Visit("carol", "/"))

		bob, operator := chromium.Person(), chromium.Person()
		bob.SetHeader(h.UserHeader, "bob")
		bob.Open(server.URL + "/logout")
		bob.AwaitText("Your sign-out was sent")
		bob.Open(server.URL)
		operator.Open(server.URL + "/seats")
		for page, tab := range map[string]*browser.Tab{"the waiting page": bob, "the dashboard": operator} {
			if faults := tab.Faults(); len(faults) > 0 || browser.Eval[int](tab, "document.styleSheets.length") == 0 {
				t.Fatalf("under %s, %s has no style, or has the faults %q", name, page, faults)
			}
		}
		operator.AwaitText("carol")
		bob.Await(`document.title.startsWith("(2)")`)
		server.Expect(http.StatusOK, h.Visit("carol", "/logout"))
		bob.Await(`document.title.startsWith("(1)")`)
		server.Expect(http.StatusOK, h.Visit("alice", "/logout"))
		bob.AwaitText(welcome)
	}
}
