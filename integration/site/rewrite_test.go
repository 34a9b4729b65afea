package site

import (
	"net"
	"net/http"
	"net/http/fcgi"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/caddy-arcs/caddy-arcs/integration/harness"
)

func startRewritingSite(t *testing.T, directives string) (*h.Server, h.API) {
	t.Helper()
	return startWithFiles(t, h.SiteWithAPI(directives))
}

// startWithFiles starts Caddy in a directory that has the usual entry points, and one download.
func startWithFiles(t *testing.T, config string) (*h.Server, h.API) {
	t.Helper()
	server := h.New(t, config)
	h.Check(t, os.Mkdir(filepath.Join(server.Dir, "files"), 0o700))
	for _, name := range []string{"index.html", "index.php", "files/report.pdf"} {
		h.Check(t, os.WriteFile(filepath.Join(server.Dir, name), []byte("content"), 0o600))
	}
	server.Start()
	return server, server.API("/default")
}

const tryFiles = "try_files {path} /index.html\n"

func TestEditLockBesideRewrites(t *testing.T) {
	t.Parallel()
	const app = "respond {uri}\n"
	lock := func(arguments string) string { return h.RefusingGate(arguments+" 1", "release method POST") }
	recipe := lock("/edit/* doc:{path.1}")
	for name, test := range map[string]struct{ site, prefix, appGets string }{
		"try_files":              {tryFiles + recipe + app, "/edit/", "/index.html"},
		"try_files with a query": {"try_files {path} /index.php?page={path.1}\n" + recipe + app, "/edit/", "/index.php?page=plan"},
		"no matcher":             {"handle /edit/* {\n" + tryFiles + lock("doc:{path.1}") + app + "}", "/edit/", "/index.html"},
		"map":                    {tryFiles + "map {path.1} {doc} {\n~(.+) ${1}\n}\n" + lock("/edit/* doc:{doc}") + app, "/edit/", "/index.html"},
		"vars":                   {tryFiles + "vars doc {path.1}\n" + lock("/edit/* doc:{vars.doc}") + app, "/edit/", "/index.html"},
		"expression":             {tryFiles + "@edit expression path('/edit/*')\n" + lock("@edit doc:{path.1}") + app, "/edit/", "/index.html"},
		"expression with a !": {"rewrite /edit/* /app.php\n@edit `path('/edit/*') && {method} != 'OPTIONS'`\n" +
			lock("@edit doc:{path.1}") + app, "/edit/", "/app.php"},
		"not twice":             {"rewrite /edit/* /app.php\n@edit not not path /edit/*\n" + lock("@edit doc:{path.1}") + app, "/edit/", "/app.php"},
		"rewrite of all":        {"rewrite * /index.php\n" + recipe + app, "/edit/", "/index.php"},
		"rewrite of non-files":  {"@page not file\nrewrite @page /index.php\n" + recipe + app, "/edit/", "/index.php"},
		"rewrite of the editor": {"rewrite /edit/* /index.php?page={path.1}\n" + recipe + app, "/edit/", "/index.php?page=plan"},
		"rewrite to a prefix":   {"rewrite * /app{uri}\n" + recipe + app, "/edit/", "/app/edit/plan"},
		"uri":                   {"uri replace /edit/ /editor/\n" + recipe + app, "/edit/", "/editor/plan"},
		"method":                {"@save method POST\nmethod @save PUT\n" + recipe + app, "/edit/", "/edit/plan"},
		"inside handle_path":    {"handle_path /wiki/* {\n" + tryFiles + recipe + app + "}", "/wiki/edit/", "/index.html"},
		"whole path in handle_path": {
			"handle_path /wiki/* {\n" + lock("/wiki/edit/* doc:{path.2}") + app + "}", "/wiki/edit/", "/edit/plan"},
		"alias, then try_files": {"rewrite /e/* /edit/{path.1}\n" + tryFiles + recipe + app, "/e/", "/index.html"},
		"captures": {"@old path_regexp ^/(e)/(.+)$\nrewrite @old /edit/{re.2}\n" + tryFiles +
			"@edit path_regexp ^/edit/([^/]+)\n" + lock("@edit doc:{re.1}") + app, "/e/", "/index.html"},
		"named route": {tryFiles + "invoke lock\n" + app, "/edit/", "/index.html"},

		// These gates are written for the request as the rewrite leaves it.
		"alias": {"rewrite /e/* /edit/{path.1}\n" + recipe + app, "/e/", "/edit/plan"},
		"the script's query": {
			"try_files {path} /index.php?page={path.1}\n" + lock("/index.php doc:{query.page}") + app, "/edit/", "/index.php?page=plan"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, api := startWithFiles(t, "&(lock) {\n"+recipe+"}\n"+h.SiteWithAPI(test.site))
			plan := test.prefix + "plan"

			if got := server.Expect(h.Admitted, h.Visit("alice", plan)).Body; strings.TrimPrefix(got, "/") != test.appGets[1:] {
				t.Errorf("the app got %q, want %q", got, test.appGets)
			}
			server.Expect(h.Full, h.Visit("bob", plan))
			server.Expect(h.Full, h.Visit("carol", plan+"/"))
			server.Expect(h.Admitted, h.Visit("bob", test.prefix+"notes"))
			h.ExpectRows(t, api.Info(), "alice|600", "bob|600", "alice|doc:plan|1|", "bob|doc:notes|1|")
			h.ExpectStanding(t, server.Expect(http.StatusOK, h.Action("status", h.Visit("alice", plan))), "holding", 0)

			save := h.Visit("alice", plan)
			save.Method = http.MethodPost
			server.Expect(h.Admitted, save)
			server.Expect(h.Admitted, h.Visit("carol", plan))
		})
	}
}

func TestGateOptionsBesideRewrites(t *testing.T) {
	t.Parallel()
	for name, rewrite := range map[string]string{
		"try_files": tryFiles,
		"rewrite":   "rewrite * /index.php?route={path}\n",
		"uri":       "uri path_regexp ^/ /app/\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, api := startRewritingSite(t, rewrite+h.RefusingGate("seats 1", "logout /logout", "passive /poll", "release /save")+"respond ok")
			server.Expect(h.Full, h.Visit("alice", "/poll"))
			h.ExpectRows(t, api.Info())
			for _, leave := range []string{"/logout", "/save"} {
				server.Expect(h.Admitted, h.Visit("alice", "/"))
				server.Expect(h.Full, h.Visit("bob", "/"))
				server.Expect(h.Admitted, h.Visit("alice", leave))
				h.ExpectHolders(t, api.Info(), "seats")
			}
		})
	}
}

func TestCapacityByPathBesideTryFiles(t *testing.T) {
	t.Parallel()
	server, _ := startRewritingSite(t, tryFiles+"map {path} {seats} {\n/closed/ 0\ndefault unlimited\n}\n"+h.RefusingGate("rooms {seats}")+"respond ok")
	server.Expect(h.Full, h.Visit("alice", "/closed/"))
	server.Expect(h.Admitted, h.Visit("alice", "/open/"))
}

func TestStackedGatesBesideTryFiles(t *testing.T) {
	t.Parallel()
	server, api := startRewritingSite(t, tryFiles+h.RefusingGate("seats 1")+h.RefusingGate("/edit/* doc:{path.1} 1", "logout /edit/logout")+"respond ok")
	server.Expect(h.Admitted, h.Visit("alice", "/edit/plan"))
	lockStatus := func(path string) h.Request {
		return h.Action("status", h.Visit("alice", path)).With("Arcs-Resource", "doc:plan")
	}
	h.ExpectStanding(t, server.Expect(http.StatusOK, lockStatus("/edit/plan")), "holding", 0)
	server.Expect(http.StatusNotFound, lockStatus("/view/plan"))
	server.Expect(h.Admitted, h.Visit("alice", "/edit/logout"))
	h.ExpectRows(t, api.Info())
}

func TestPathsThatAGateLeavesOutStayOutBesideRewrites(t *testing.T) {
	t.Parallel()
	const notHealth = "@visitors not path /health\n"
	closed := h.RefusingGate("@visitors shop 0") + "respond ok\n"
	for name, test := range map[string]struct{ site, health, page string }{
		"try_files":   {notHealth + tryFiles + closed, "/health", "/cart"},
		"alias":       {notHealth + "rewrite /ping /health\n" + closed, "/ping", "/cart"},
		"handle_path": {"handle_path /shop/* {\n" + notHealth + closed + "}", "/shop/health", "/shop/cart"},
		"comparison":  {"handle_path /shop/* {\n@visitors `{path} != '/health'`\n" + closed + "}", "/shop/health", "/shop/cart"},
		"expression":  {"handle_path /shop/* {\n@visitors expression !path('/health')\n" + closed + "}", "/shop/health", "/shop/cart"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, _ := startRewritingSite(t, test.site)
			server.Expect(h.Admitted, h.Visit("monitor", test.health))
			server.Expect(h.Full, h.Visit("alice", test.page))
		})
	}
}

func TestGateThatRequestsCannotReachFailsTheLoad(t *testing.T) {
	t.Parallel()
	const app = "reverse_proxy 127.0.0.1:{$PORT}\n"
	server, lock := h.New(t, ""), h.RefusingGate("doc:{path.1} 1")
	for site, mentions := range map[string][]string{
		tryFiles + "handle /edit/* {\n" + lock + "}\n" + app:                                                  {"/edit/*", "/index.html", "own matcher"},
		"rewrite * /index.php\n@edit path_regexp ^/edit/\nroute @edit {\n" + lock + app + "}":                 {"/edit/", "/index.php"},
		"rewrite /edit/* /index.php?page={path.1}\nhandle /edit/* {\n" + lock + "}\n" + app:                   {"/edit/*", "/index.php"},
		h.RefusingGate("seats 9") + "handle {\n" + tryFiles + "handle_path /wiki/* {\n" + lock + app + "}\n}": {"/wiki/*", "/index.html"},
		"rewrite * /index.php{uri}\nhandle /edit/* {\n" + lock + "}\n" + app:                                  {"/edit/*", "/index.php/edit/"},
		"route {\n" + app + lock + "}":                     {"reverse_proxy", "before"},
		"handle {\nfile_server\n}\nroute {\n" + lock + "}": {"file_server", "before"},
	} {
		h.ExpectError(t, server.Validate(h.Site(site)), append(mentions, "arcs_gate")...)
	}
}

func TestGateThatOnlySomeRequestsReachLoadsWithAWarning(t *testing.T) {
	t.Parallel()
	server, _ := startRewritingSite(t, "root * {system.wd}\n"+tryFiles+"handle /files/* {\n"+h.RefusingGate("downloads 1")+"file_server\n}\nfile_server")
	server.Expect(h.Admitted, h.Visit("alice", "/files/report.pdf"))
	server.Expect(h.Full, h.Visit("bob", "/files/report.pdf"))
	server.AwaitLog(`"warn"`, "/files/*", "/index.html")

	h.Check(t, server.Reload(h.Site("@scripts path *.php\n"+h.RefusingGate("@scripts seats 1")+"php_fastcgi 127.0.0.1:{$PORT}")))
	server.AwaitLog(`"warn"`, "*.php", "/index.php")
}

func TestEditLockBeforePHP(t *testing.T) {
	t.Parallel()
	script := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) }
	server, api := startRewritingSite(t, "try_files {path} /index.php?{query}\n"+
		h.RefusingGate("seats 9", "logout /logout")+h.RefusingGate("/edit/* doc:{path.1} 1")+"php_fastcgi "+startFastCGI(t, script))
	server.Expect(h.Admitted, h.Visit("alice", "/edit/plan"))
	server.Expect(h.Full, h.Visit("bob", "/edit/plan"))
	server.Expect(h.Admitted, h.Visit("alice", "/logout"))
	h.ExpectRows(t, api.Info())
}

// startFastCGI starts an app that stands in for PHP, and returns its address.
func startFastCGI(t *testing.T, app http.HandlerFunc) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go fcgi.Serve(listener, app) //nolint:errcheck // It ends with an error when the listener closes.
	return listener.Addr().String()
}
