package site

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/fcgi"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

// directiveSample is a use of one of Caddy's directives, chosen to get in our way if it can.
type directiveSample struct {
	text string
	// answers says that the directive answers every request, and so stands in for the app.
	answers bool
	// servesApp says that Caddy's config alone shows that it answers with the app.
	servesApp bool
	// takesEdits says that it is a block that serves the gate's paths with the app.
	takesEdits bool
	// siteOnly says that Caddy does not allow the directive in a block.
	siteOnly bool
	// mayTakeAPI says that the directive can rightly take requests from the API and the dashboard.
	mayTakeAPI bool
}

// appPage is what the app answers, in every sample that has one.
const appPage = "the app's page"

// directiveSamples has one for each standard directive. The gate is at /edit/*.
func directiveSamples(t *testing.T) map[string]directiveSample {
	t.Helper()
	app := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, appPage) })
	backend, files, respond := h.StartBackend(t, app), t.TempDir(), fmt.Sprintf("respond %q", appPage)
	for _, name := range []string{"index.html", "index.php"} {
		h.Check(t, os.WriteFile(filepath.Join(files, name), []byte(appPage), 0o644))
	}
	php, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	t.Cleanup(func() { php.Close() })
	go func() { _ = fcgi.Serve(php, app) }() // It ends when the listener is closed.

	root, login := fmt.Sprintf("root * %q\n", files), h.BasicAuth(t, "anyone")
	copying := "reverse_proxy " + backend + " {\nhandle_response {\ncopy_response_headers\ncopy_response\n}\n}"
	return map[string]directiveSample{
		"abort":                 {text: "abort /ban"},
		"acme_server":           {text: "acme_server"},
		"basic_auth":            {text: login},
		"basicauth":             {text: strings.Replace(login, "basic_auth", "basicauth", 1)},
		"bind":                  {text: "bind 127.0.0.1", siteOnly: true},
		"copy_response":         {text: copying, answers: true},
		"copy_response_headers": {text: copying, answers: true},
		"encode":                {text: "encode gzip {\nminimum_length 1\nmatch {\nheader Content-Type *\n}\n}"},
		"error":                 {text: "error 500", answers: true},
		"file_server":           {text: "file_server {\nroot " + files + "\n}", answers: true, servesApp: true},
		"forward_auth":          {text: "forward_auth " + backend + " {\nuri /\ncopy_headers Remote-User\n}"},
		"fs":                    {text: "fs default"},
		"handle":                {text: "handle /edit/* {\nreverse_proxy " + backend + "\n}", takesEdits: true},
		"handle_errors":         {text: "handle_errors {\n" + respond + "\n}", siteOnly: true},
		"handle_path":           {text: "handle_path /edit/* {\nreverse_proxy " + backend + "\n}", takesEdits: true},
		"header":                {text: cacheEverything("-*\nContent-Type text/html")},
		"intercept":             {text: "intercept {\n@error status 4xx\nhandle_response @error {\n" + respond + "\n}\n}"},
		"invoke":                {text: "invoke executing"},
		"log":                   {text: "log {\noutput discard\n}", siteOnly: true},
		"log_append":            {text: "log_append reply {http.response.body}"},
		"log_level":             {text: "log_level debug"},
		"log_name":              {text: "log_name other"},
		"log_skip":              {text: "log_skip"},
		"map":                   {text: "map {path} {kind} {\ndefault page\n}"},
		"method":                {text: "method /edit/* PUT"},
		"metrics":               {text: "metrics", answers: true},
		"php_fastcgi":           {text: root + "php_fastcgi " + php.Addr().String(), answers: true},
		"push":                  {text: "push {\n/style.css\n}"},
		"redir":                 {text: "redir /old /edit/plan"},
		"request_body":          {text: "request_body {\nmax_size 1MB\n}"},
		"request_header":        {text: "request_header -Accept-Encoding"},
		"respond":               {text: respond, answers: true},
		"reverse_proxy":         {text: "reverse_proxy " + backend, answers: true, servesApp: true},
		"rewrite":               {text: "rewrite /edit/* /index.php?page={path}"},
		"root":                  {text: root},
		"route":                 {text: "route /edit/* {\nreverse_proxy " + backend + "\n}", takesEdits: true},
		"skip_log":              {text: "skip_log"},
		"templates":             {text: "templates {\nmime \"\"\nbetween [[ ]]\n}"},
		"timeouts":              {text: "timeouts {\nread_timeout 1m\nwrite_timeout 1m\n}"},
		"tls":                   {text: "tls internal", siteOnly: true},
		"tracing":               {text: "tracing"},
		"try_files":             {text: root + "try_files {path} /index.html", mayTakeAPI: true},
		"uri":                   {text: "uri strip_prefix /edit"},
		"vars":                  {text: "vars name {header.X-User}"},
	}
}

// Caddy does not export its list of directives, so this reads its source.
func TestEveryDirectiveHasASample(t *testing.T) {
	t.Parallel()
	list := h.Command(t, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/caddyserver/caddy/v2")
	directory, err := list.Output()
	h.Check(t, err)
	source, samples := os.DirFS(strings.TrimSpace(string(directory))), directiveSamples(t)
	registration := regexp.MustCompile(`Register(?:Handler)?Directive\("(\w+)"`)
	h.Check(t, fs.WalkDir(source, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, file)
		for _, match := range registration.FindAllStringSubmatch(string(text), -1) {
			if name := match[1]; !strings.Contains(samples[name].text, name) {
				t.Errorf("Caddy has the directive %s: add a use of it to directiveSamples", name)
			}
			delete(samples, match[1])
		}
		return err
	}))
	for name := range samples {
		t.Errorf("Caddy's source does not register the directive %s", name)
	}
}
