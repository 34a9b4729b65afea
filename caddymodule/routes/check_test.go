package routes_test

import (
	"strings"
	"testing"
)

const (
	app      = "reverse_proxy localhost:3000"
	login    = "forward_auth localhost:9091 {|uri /|copy_headers Remote-User|}"
	tryFiles = "try_files {path} /index.html"
)

func TestMisplacedGatesFailTheLoad(t *testing.T) {
	for site, want := range map[string]string{
		"route {|" + app + "|gate a|}":                                                    "no request gets to a",
		tryFiles + "|handle /edit/* {|gate a|}|" + app:                                    "to /index.html, so they miss the gate",
		"rewrite /edit/* /app.php|gate /edit/* a":                                         "to /app.php, so they miss the gate",
		"gate a {header.remote-user}|handle {|" + login + "|}":                            "own Remote-User header, which is read before forward_auth",
		login + "|vars u {header.Remote-User}|gate a {vars.u}":                            "own Remote-User header",
		"gate a {rank}|handle {|map {host} {rank} {|x 1|}|}":                              "{rank}, which is read before map",
		"gate a {header.U}|route {|" + login + "|request_header U {header.Remote-User}|}": "own U header, which is read before request_header",
		// A login in a block that the gate's requests do not enter protects nothing.
		"handle /x {|" + login + "|}|handle {|gate a {header.Remote-User}|route {|" + login + "|}|}": "own Remote-User header",
	} {
		if _, err := load(t, "", site); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", site, err, want)
		}
	}
}

func TestRewritesThatEmptyAGatesBlockFailTheLoad(t *testing.T) {
	for _, site := range []string{
		"rewrite * /index.php{uri}|handle /edit/* {|gate a|}",
		"uri strip_prefix /wiki|handle /wiki/edit/* {|gate a|}",
		"uri strip_suffix .php|handle /edit.php {|gate a|}",
		tryFiles + "|@edit expression path('/edit/*')|handle @edit {|gate a|}",
		tryFiles + "|@edit `{path}.startsWith('/edit/')`|handle @edit {|gate a|}",
		tryFiles + `|@edit path_regexp ^/doc/\d{2,}/edit$|handle @edit {|gate a|}`,
		"try_files {path} /index.php?{query}|handle /edit/* {|gate a|}",
		"@page not file|rewrite @page /index.php|handle /edit/* {|gate a|}",
		"rewrite * /index.php?p={path}|@edit query do=edit|handle @edit {|gate a|}",
		"method * GET|@save method POST|handle @save {|gate a|}",
		"@e path_regexp ^/edit/(.+)|rewrite @e /app.php?p={re.1}|handle /edit/* {|gate a|}",
		"rewrite /edit/* /app.php|@both path /admin/* /edit/*|handle @both {|gate a|}",
		"rewrite /a/edit/* /a/app.php|handle /a/* {|handle /a/edit/* {|gate a|}|}",
		"handle_path /wiki/* {|rewrite * /index.php{uri}|handle /edit/* {|gate a|}|}",
		"rewrite * /app.php|@edit {|path /edit/*|header A b|}|handle @edit {|gate a|}",
	} {
		if _, err := load(t, "", site); err == nil || !strings.Contains(err.Error(), "miss the gate") {
			t.Errorf("%s\ngave %v", site, err)
		}
	}
}

const spa = "@spa {|not path /api/*|file {path} /index.html|}|rewrite @spa {file_match.relative}"

func TestGatesInDoubtLoadWithAWarning(t *testing.T) {
	for _, site := range []string{
		spa + "|handle /api* {|gate a|}",
		"@outside not remote_ip 10.0.0.0/8|rewrite @outside /closed.html|handle /edit/* {|gate a|}",
		"try_files /closed.html {path}|handle /edit/* {|gate a|}",
		tryFiles + "|handle /report.cgi {|gate a|" + app + "|}",
		tryFiles + "|handle /admin/* {|gate a|php_fastcgi localhost:9000|}",
		"@page not path *.zip|rewrite @page /index.html|handle /files/* {|gate a|}",
		"@page path_regexp ^[^.]*$|rewrite @page /index.html|handle /files/* {|gate a|}",
		"rewrite /wiki/edit/* /app.php|handle /wiki/* {|gate a|}",
		"rewrite /edit /edit.php|rewrite * /index.php|handle /edit.php {|gate a|}",
		"rewrite * /{path.1}/{path.0}|handle /edit/* {|gate a|}",
		"uri replace /edit/ /editor/|handle /edit/* {|gate a|}",
		"rewrite * /index.php?p={path}|@edit query p=/edit|handle @edit {|gate a|}",
		tryFiles + "|@edit `path('/edit/*') && {header.A} == 'b'`|handle @edit {|gate a|}",
		tryFiles + "|@edit vars {path.0} edit|handle @edit {|gate a|}",
		tryFiles + "|map {path} {mode} {|~^/edit/ edit|}|@edit vars {mode} edit|handle @edit {|gate a|}",
		"rewrite /wiki/edit/* /wiki/index.php|handle_path /wiki/* {|handle /edit/* {|gate a|}|}",
		"rewrite /wiki/* /wiki/index.php|handle_path /wiki/* {|handle /edit/* {|gate a|}|}",
		tryFiles + "|handle / {|gate a|}",
		someLogin + "|handle /shop/* {|handle @guests {|gate a|}|}",
	} {
		if warnings := warningsOf(t, site); !strings.Contains(warnings, "gate") {
			t.Errorf("%s\ngave no warning", site)
		}
	}
}

const someLogin = "forward_auth /app/* localhost:9091 {|uri /|copy_headers Groups|}|@guests not header Groups staff"

func TestGatesThatWorkLoad(t *testing.T) {
	for _, site := range []string{
		"route {|reverse_proxy /x localhost:3000|gate a|}",
		"route {|file_server {|pass_thru|}|gate a|}",
		"redir https://example.com{uri}|gate a",
		"try_files {path} {path}.html|handle /edit/* {|gate a|}",
		"try_files {path} =404|handle /edit/* {|gate a|}",
		"rewrite /favicon.ico /static/icon.png|handle /edit/* {|gate a|}",
		"rewrite * /app{uri}|handle /app/edit/* {|gate a|}",
		"@page not path /edit/*|rewrite @page /index.html|handle /edit/* {|gate a|}",
		"try_files {path} /index.php|@scripts path *.php|handle @scripts {|gate a|}",
		"handle /edit/* {|gate a|" + app + "|}|handle {|" + tryFiles + "|file_server|}",
		"route /blog/* {|php_fastcgi localhost:9000|}|route /edit/* {|gate a|}",
		"handle /x {|gate a {header.Remote-User}|}|handle {|" + login + "|}",
		"gate a {header.Authorization}|handle {|request_header Authorization secret|}",
		"rewrite /app/* /app/|handle /app/* {|gate a|}",
		spa + "|@edit path_regexp ^/api/edit/(.+)$|handle @edit {|gate a|}",
		"rewrite * {path}.html|handle /edit.html {|gate a|}",
		"uri strip_prefix /wiki|handle /edit/* {|gate a|}",
		"rewrite * /index.php?{query}&p={path}|@edit query do=edit|handle @edit {|gate a|}",
		"rewrite /edit/* /old|handle_path /wiki/* {|handle /edit/* {|gate a|}|}",
		"@old expression path('/old')|rewrite @old /new|handle /edit/* {|gate a|}",
		tryFiles + "|@guests `{header.A} != 'b'`|handle @guests {|gate a|}",
		tryFiles + "|@edit `{http.request.orig_uri.path}.startsWith('/edit/')`|handle @edit {|gate a|}",
		"route {|request_header -Groups|" + someLogin + "|handle @guests {|gate a|}|}",
		tryFiles + "|vars mode {path.0}|@edit vars mode edit|handle @edit {|gate a|}",
		"handle_path /a/* {|handle_path /b/* {|handle /edit/* {|gate a|}|}|}",
		"handle_path /old/* {|rewrite * /new{uri}|handle /new/edit/* {|gate a|}|}",
		"map {a} {b} {|x {b}|}|gate a {b}",
	} {
		if warnings := warningsOf(t, site); warnings != "" {
			t.Errorf("%s\ngave %s", site, warnings)
		}
	}
}
