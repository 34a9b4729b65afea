//go:build ci && !race

package apps

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/cli"
	"github.com/caddy-arcs/caddy-arcs/integration/harness/markdown"
)

var groupsOf = map[string]string{"alice": `"staff","design"`, "bob": `"design","sales"`, "carol": `"design"`, "dave": `"sales"`, "erin": `"redesign"`}

// startProvider serves just enough of OpenID Connect for oauth2-proxy. It signs in whoever the header Person names.
func startProvider(t *testing.T) (issuer string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	h.Check(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	return "http://" + h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch self := "http://" + r.Host; r.URL.Path {
		case "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer":"%[1]s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","jwks_uri":"%[1]s/keys"}`, self)
		case "/keys":
			fmt.Fprintf(w, `{"keys":[{"kty":"RSA","alg":"RS256","e":"AQAB","n":%q}]}`, encode(key.N.Bytes()))
		case "/authorize":
			answer := url.Values{"code": {r.Header.Get("Person")}, "state": {r.FormValue("state")}}
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
		case "/token":
			person := r.FormValue("code")
			signed := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(fmt.Appendf(nil,
				`{"iss":%q,"aud":"app","sub":%q,"email":"%[2]s@example.com","groups":[%s],"exp":%d}`, self, person, groupsOf[person], time.Now().Add(time.Hour).Unix()))
			sum := sha256.Sum256([]byte(signed))
			signature, _ := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:]) // A bad signature fails the sign-in.
			fmt.Fprintf(w, `{"access_token":"unused","token_type":"Bearer","expires_in":3600,"id_token":"%s.%s"}`, signed, encode(signature))
		}
	}))
}

func startOAuth2Proxy(t *testing.T, address, site string) {
	t.Helper()
	program, err := exec.LookPath("oauth2-proxy")
	if err != nil {
		if program, err = exec.LookPath("/opt/caddy-arcs-sso/bin/oauth2-proxy"); err != nil {
			h.Missing(t, "oauth2-proxy", "run micromamba create -p /opt/caddy-arcs-sso -c conda-forge oauth2-proxy")
		}
	}
	cmd := h.Command(t, program, "--set-xauthrequest", "--reverse-proxy", "--redirect-url", site+"/oauth2/callback", "--http-address", address,
		"--provider", "oidc", "--oidc-issuer-url", startProvider(t), "--client-id", "app", "--client-secret", "secret", "--email-domain", "*",
		"--cookie-secret", strings.Repeat("k", 32), "--cookie-secure=false")
	h.Check(t, cmd.Start())
	h.Eventually(t, "oauth2-proxy is ready", func() bool {
		response, err := http.Get("http://" + address + "/ping")
		return err == nil && response.Body.Close() == nil
	})
}

func TestRecipeDepartmentsBehindOAuth2Proxy(t *testing.T) {
	t.Parallel()
	login := "127.0.0.1:" + h.FreePort(t)
	app := h.StartBackend(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "the app at ", r.URL) }))
	recipe := markdown.ReadCodeBlocks(t, filepath.Join(h.Root(t), "docs", "recipes", "departments.md"))[0].Text
	server := h.Start(t, h.Global("application default {\nledger\n}")+
		strings.NewReplacer("app.example.com {", "http://127.0.0.1:{$PORT} {\nbind 127.0.0.1", "localhost:4180", login, "localhost:3000", app).Replace(recipe))
	startOAuth2Proxy(t, login, server.URL)

	browsers := map[string]*http.Client{}
	expect := func(status int, person string, r h.Request) string {
		t.Helper()
		if browsers[person] == nil {
			jar, err := cookiejar.New(nil)
			h.Check(t, err)
			browsers[person] = &http.Client{Jar: jar}
		}
		request, err := r.With("Person", person).HTTP(server.URL)
		h.Check(t, err)
		response, err := browsers[person].Do(request)
		h.Check(t, err)
		defer response.Body.Close()
		reply, err := h.ReadReply(response)
		if h.Check(t, err); reply.Status != status {
			t.Fatalf("%s at %s: got %v, want %d", person, r.Path, reply, status)
		}
		return reply.Body
	}
	home, op := h.Request{Path: "/"}, cli.NewOperator(t, server)
	h.ExpectMention(t, expect(h.Admitted, "alice", h.Request{Path: "/plan?a=1&b=2"}), "the app at /plan?a=1&b=2")
	expect(h.Admitted, "bob", home)
	expect(h.Full, "carol", home.With("X-Auth-Request-Groups", "sales"))
	expect(h.Admitted, "dave", home)
	expect(h.Admitted, "erin", home)
	h.ExpectMention(t, cli.Squeezed(op.Run("status")), "seats:design 2 2 0 1", "seats:sales 10 1 0 0", "seats:others 1 1 0 0")

	expect(http.StatusForbidden, "bob", h.Request{Path: "/seats"}.With("X-Auth-Request-Email", "alice@example.com"))
	lend := h.Request{Method: http.MethodPost, Path: "/seats", Body: "action=set&application=default&resource=seats:design&capacity=3&for=4h"}
	expect(http.StatusNoContent, "alice", lend.With("Content-Type", "application/x-www-form-urlencoded"))
	expect(h.Admitted, "carol", home)
	h.ExpectMention(t, cli.Squeezed(op.Run("status")), "override seats:design alice@example.com")
	h.ExpectMention(t, cli.Squeezed(op.Run("usage", "--by", "user")), "carol@example.com design", "dave@example.com sales")
}
