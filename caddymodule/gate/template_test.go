package gate

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func TestResourceNames(t *testing.T) {
	t.Setenv("SECRET", "hidden")
	const document = "doc:{http.request.uri.path.1}"
	for _, test := range []struct{ template, target, want string }{
		{document, "/doc/A", "doc:a"},
		{document, "/doc//a", "doc:a"},
		{document, "/doc/./a", "doc:a"},
		{document, "/doc/b/../a/", "doc:a"},
		{document, "/doc/%61", "doc:a"},
		{"{http.request.uri.path}", "//doc/a/", "/doc/a"},
		{"{http.request.orig_uri.path}", "/doc/./a/", "/doc/a"},
		{"{http.request.orig_uri}", "/doc/./%61/?v=1", "/doc/a?v=1"},
		{"{http.request.uri.path.file}", "/doc/a/", "a"},
		{document, "/doc/%7Benv.SECRET%7D", "doc:{env.secret}"},
		{document, "/doc/", "which is empty"},
		{document, "/doc/%20", "which is empty"},
		{document, "/doc/%FF", "not valid UTF-8"},
		{document, "/doc/a%0Ab", "control character U+000A"},
		{document, "/doc/" + strings.Repeat("a", 2000), "the limit is 1024"},
		{document, "/doc/" + strings.Repeat("%C8%BA", 500), "the limit is 1024"},
	} {
		repl := caddy.NewReplacer()
		r := caddyhttp.PrepareRequest(httptest.NewRequest(http.MethodGet, test.target, nil), repl, nil, &caddyhttp.Server{})
		parsed, err := parseTemplate(test.template)
		if err != nil {
			t.Fatal(err)
		}
		g := &Gate{resource: parsed, FoldCase: true, pathVars: func() []pathVar { return nil }}
		got, err := g.resourceOf(r, &stack{request: r, repl: repl})
		if got != test.want && (err == nil || !strings.HasSuffix(err.Error(), test.want)) {
			t.Errorf("%s at %.40s gave %q, %v; want %q", test.template, test.target, got, err, test.want)
		}
		if r.URL.RequestURI() != test.target {
			t.Errorf("the app would get %.40s for %.40s", r.URL.RequestURI(), test.target)
		}
	}
}
