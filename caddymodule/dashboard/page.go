package dashboard

import (
	"crypto/rand"
	"embed"
	"fmt"
	"net/http"
	"text/template"
)

const basePolicy = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// pagePolicy trusts a nonce and not 'self', since the gated app may share the
// origin. Trusted types make it an error to turn any text into markup.
const pagePolicy = basePolicy + "; connect-src 'self'; img-src data:; script-src 'nonce-%[1]s'; style-src 'nonce-%[1]s'; require-trusted-types-for 'script'"

//go:embed web
var web embed.FS

// page includes its style and scripts, so it needs no second URL. Its only
// variable is the nonce.
var page = template.Must(template.ParseFS(web, "web/*")).Lookup("page.html")

func writePage(w http.ResponseWriter) {
	nonce := rand.Text()
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(pagePolicy, nonce))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = page.Execute(w, nonce) // Only a client that has left makes it fail.
}
